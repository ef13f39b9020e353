"""Whether a new policy lets a model pass that the old one would not. Reads no data."""
