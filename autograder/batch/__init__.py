"""Grades a whole class with one command, on every core."""
