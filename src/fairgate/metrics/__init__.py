"""Rates, intervals and the table of metrics: vectorised functions of counts."""
