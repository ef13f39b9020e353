"""Speed and memory, side by side with other tools. See docs/speed.md."""
