"""What a run of the monitor shows."""
