"""Before there is a verdict: how likely a pass is, how many rows it needs, and what stands in its way."""
