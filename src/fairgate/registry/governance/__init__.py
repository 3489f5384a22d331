"""The rules over the ledger: what may be live, who may sign, and how the alias moves."""
