"""The record of grades: what is kept beside nbgrader's gradebook, and each student's standing."""
