"""The memory that a kernel sees, and its loads and stores."""
