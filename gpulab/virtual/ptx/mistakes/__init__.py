"""Finds a kernel's races, endless loops and misfit arguments, and puts them into words."""
