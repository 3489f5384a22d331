"""What becomes of an alert: the ledger and the webhook."""
