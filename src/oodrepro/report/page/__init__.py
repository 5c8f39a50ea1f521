"""`report.html`: one page with everything in it."""
