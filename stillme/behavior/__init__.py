"""The behavior benchmark: a suite of cases goes to a persona, and thresholds release or block it."""
