"""Runs a student's notebook: in a sandbox, under limits, and apart from the tests' own names."""
