"""Hand-tuned NumPy. Tests compare each kernel with a plain version."""
