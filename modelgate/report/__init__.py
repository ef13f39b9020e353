"""The Report, and one file for each format. Nothing here computes a metric."""
