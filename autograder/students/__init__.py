"""Students' copies: releasing the labs, the handout, and scoring one's own work."""
