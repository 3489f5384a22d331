"""The Prefect flows: they put the other packages' steps in order, and hold no logic of their own."""
