"""The Python API. Each use case is written here once, and the command and the flows call it."""
