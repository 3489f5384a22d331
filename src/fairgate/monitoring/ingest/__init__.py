"""From log files to evidence by window."""
