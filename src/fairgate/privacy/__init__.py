"""What may be shared. Cards, MLflow, bundles and the terminal get their figures and names through here."""
