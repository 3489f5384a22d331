import pandas as pd


def rows_from(counts):
    """Rows with columns g, y and p, from each group's (tp, fn, fp, tn)."""
    outcomes = [(1, 1), (1, 0), (0, 1), (0, 0)]
    rows = [
        (group, *outcome)
        for group, sizes in counts.items()
        for outcome, size in zip(outcomes, sizes, strict=True)
        for _ in range(size)
    ]
    return pd.DataFrame(rows, columns=["g", "y", "p"])


FAIR = {"a": (510, 90, 180, 1620), "b": (510, 90, 180, 1620)}
UNFAIR = {"a": (510, 90, 180, 1620), "b": (300, 300, 180, 1620)}
THIN = {"a": (9, 1, 2, 18), "b": (9, 1, 2, 18)}
