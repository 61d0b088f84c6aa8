"""Proving that a course's checks tell right answers from wrong ones."""
