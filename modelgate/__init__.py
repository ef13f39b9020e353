"""The release gate for machine-learning models."""
