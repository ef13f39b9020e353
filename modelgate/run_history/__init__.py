"""The history folder: earlier runs of a gate, for `previous` rules and trends."""
