"""Figures that counts of outcomes cannot give: a regression's means, and the rates of probable groups."""
