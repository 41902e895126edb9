"""Synthetic classes, made of known answers and staged accidents, for the demo and the tests."""
