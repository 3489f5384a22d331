"""Any source as one SQL view."""
