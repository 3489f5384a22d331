"""Loading a verified version, and the servers."""
