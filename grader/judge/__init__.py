"""Compiling a course's suites, running them against a submission, and scoring what comes back."""
