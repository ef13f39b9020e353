"""From a policy and its tables to one table: where each column comes from, joins, and each check's rows."""
