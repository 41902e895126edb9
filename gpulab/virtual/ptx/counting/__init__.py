"""Counts sectors and wavefronts, as Nsight Compute does."""
