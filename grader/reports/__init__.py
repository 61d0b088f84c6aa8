"""Showing a result: the terminal, HTML pages and the table of grades."""
