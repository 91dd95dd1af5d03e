"""Write a model's structure or weights to a file."""
