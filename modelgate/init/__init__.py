"""The only place where a table's task and columns are guessed, for `init` and a bare `evaluate`."""
