"""The signed, append-only record. It knows no rules."""
