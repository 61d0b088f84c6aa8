"""Grading on Dask workers, which share no files with the grader.

client -> Dask worker -> process (a judge, as in a local run) -> fork server -> student's process
"""
