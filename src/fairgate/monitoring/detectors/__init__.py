"""From evidence by window to alerts."""
