"""`grader import`: making a course of an assignment that was written for another grader."""
