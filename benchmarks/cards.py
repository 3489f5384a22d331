"""How long `fairgate card` takes, and how large a card is: for 50 groups, and for sparse intersections."""

from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.harness import FAIRGATE, report, run_process
from fairgate.project import ProjectFiles
from fairgate.quiet import quiet_libraries
from fairgate.records.data import DataVersion
from fairgate.registry import Registry

# The number of groups in each attribute, and of rows. The second leaves most intersections too small to show.
CASES = {
    "50 groups by sex": ({"district": 50, "sex": 2}, 50_000),
    "four attributes, sparse": ({"race": 7, "age": 6, "region": 5, "sex": 2}, 6_000),
}


def judged_project(folder: Path, attributes: dict[str, int], rows: int) -> ProjectFiles:
    import mlflow.sklearn
    from sklearn.linear_model import LogisticRegression

    random = np.random.default_rng(0)
    frame = pd.DataFrame({"ill": random.integers(0, 2, rows)})
    frame["signal"] = 2 * frame.ill + random.normal(size=rows)
    for name, groups in attributes.items():
        shares = 1 / np.arange(1, groups + 1)
        frame[name] = random.choice([f"{name} {number}" for number in range(groups)], rows, p=shares / shares.sum())
    model = LogisticRegression().fit(frame[["signal"]], frame.ill)
    mlflow.sklearn.save_model(model, folder / "model", pip_requirements=[])
    (folder / "governance").mkdir()
    (folder / "fairgate.toml").write_text('name = "benchmark"\n[data]\nlabel = "ill"\n')
    (folder / "governance/policy.toml").write_text("".join(f'[[attribute]]\nname = "{name}"\n' for name in attributes))
    project = ProjectFiles.open(folder)
    data = DataVersion(name="synthetic", sha256="0" * 64, rows=rows, synthetic=True)
    Registry(project).evaluate(folder / "model", frame, data=data)
    return project


def main(quick: bool = False) -> None:
    for name, (attributes, rows) in list(CASES.items())[: 1 if quick else None]:
        with TemporaryDirectory() as folder, patch.dict("os.environ", XDG_CONFIG_HOME=folder), quiet_libraries():
            project = judged_project(Path(folder), attributes, rows)
            costs = [run_process([FAIRGATE, "card"], cwd=project.root, codes=[0]) for _ in range(1 if quick else 3)]
            report(f"fairgate card, {name}", min(cost.seconds for cost in costs), "s", at_most=3)
            size = next(project.cards.rglob("card.html")).stat().st_size
            report(f"card.html, {name}", size / 1e6, "MB", at_most=2)


if __name__ == "__main__":
    main()
