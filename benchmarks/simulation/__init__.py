"""How often a model exactly at the bar passes under `confidence`, and how often a clearly good one does."""
