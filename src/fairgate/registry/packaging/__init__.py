"""A version's files."""
