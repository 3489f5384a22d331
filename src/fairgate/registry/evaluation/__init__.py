"""From a saved model and rows to a signed evaluation."""
