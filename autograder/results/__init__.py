"""What goes out: feedback pages, the class report, and grades as CSV or in a sheet."""
