"""What several tools ask about tensors: which ones, what for, how large, and what they hold."""
