"""From the bytes of users' tables to columns."""
