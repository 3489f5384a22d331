"""The plain classifiers."""
