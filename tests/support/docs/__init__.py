"""Runs the examples in README.md and docs/."""
