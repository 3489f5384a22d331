"""Learning from recorded cases and people with no label."""
