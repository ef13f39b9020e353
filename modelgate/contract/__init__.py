"""The data contract: a pandera schema for the values, and the few clauses that need the whole table."""
