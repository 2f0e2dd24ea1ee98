"""Numbers about models and runs: exact solutions, measures, verdicts and statistics."""
