"""An autograder for Gradescope: the zip that an instructor uploads, and what runs inside it."""
