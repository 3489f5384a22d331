"""The checks that make up a decision."""
