"""The pieces of a small classifier."""
