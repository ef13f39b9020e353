"""`modelgate init`: the only place where anything about a table is guessed."""
