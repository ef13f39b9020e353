"""From an estimate to its interval, and from two estimates to a paired comparison."""
