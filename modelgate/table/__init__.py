"""From sources to validated rows: roles, joins, filters and the contract. Knows no formula."""
