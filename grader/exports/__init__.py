"""What goes back to an LMS: gradebooks, feedback, and an autograder for Gradescope."""
