"""Learning one label for a bag of rows."""
