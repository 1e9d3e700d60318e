"""The parts of the benchmark. Each has a `run` that measures, checks and prints."""
