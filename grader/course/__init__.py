"""What a course is: its settings, its tasks, its stubs and its secret."""
