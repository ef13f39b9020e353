"""What each kind of model has in its table, and how metrics read it. Importing them loads no Polars."""
