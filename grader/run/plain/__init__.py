"""Plain checks: tests that import the student's code and assert, in a process of their own."""
