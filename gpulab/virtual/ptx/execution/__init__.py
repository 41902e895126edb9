"""Runs a grid of threads in lock-step. Start at `launch`."""
