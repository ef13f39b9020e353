"""The gate: plans a policy's checks, runs them, judges them, and returns one Report."""
