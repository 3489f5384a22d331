"""From labelled rows to a model: features, screening, cross-validation and the search."""
