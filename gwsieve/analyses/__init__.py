"""The public tests on a table: pick the columns, run the test."""
