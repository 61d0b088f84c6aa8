"""Helpers that the public and the hidden suites share."""
