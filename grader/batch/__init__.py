"""Grading a whole class: from a download to final grades and reports."""
