"""Grades one submission. Start at `autograde`."""
