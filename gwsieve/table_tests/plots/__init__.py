"""The figures of the tests on a table."""
