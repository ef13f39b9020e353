"""pytest, orchestrators and trackers: thin, and each behind its extra."""
