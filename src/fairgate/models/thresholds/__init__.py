"""Fitting cut-offs that are accurate and likely to pass."""
