"""Running the suites against a submission and turning what it returned into verdicts."""
