"""Finds out the public interface. Each module yields it as pairs of a heading and a member."""
