"""Brings in a class: a download of submissions, a roster, and who is who."""
