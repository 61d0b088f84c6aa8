"""The student's side: the handout, and the commands for working in it."""
