"""fairgate as a client of MLflow."""
