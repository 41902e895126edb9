"""Compiles CUDA C to PTX, parses that, and orders its code so that threads rejoin."""
