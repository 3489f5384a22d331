"""Why a model has a gap, what could be tried in its place, and how those compare."""
