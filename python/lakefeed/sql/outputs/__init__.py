"""Where a stream writes, and keeps its state."""
