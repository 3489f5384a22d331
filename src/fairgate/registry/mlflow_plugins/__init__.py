"""fairgate inside MLflow: the guarded stores, and the evaluator."""
