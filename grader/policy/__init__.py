"""From raw results to final grades: weights, lateness and overrides. No student code runs."""
