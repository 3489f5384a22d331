"""Watching a deployed model's logs for breaches, drift and feed faults."""
