import numpy as np
import pandas as pd
import pytest

from fairgate.policy import Policy
from fairgate.project import Config, ProjectFiles
from fairgate.records.prose import CardProse
from tests.conftest import require_module

KEPT = {"A": 0.7, "B": 0.3}


def health_records(rows, seed=0):
    """Synthetic: B is ill more often than A, and its diagnoses are recorded far less often."""
    random = np.random.default_rng(seed)
    group = random.choice(["A", "B"], rows)
    signs = random.normal(size=(rows, 4))
    risk = 1.5 * signs[:, 0] + signs[:, 1] - 0.7 * signs[:, 2] + np.where(group == "B", -1.4, -1.8)
    ill = risk + random.logistic(size=rows) > 0
    recorded = ill & (random.random(rows) < pd.Series(group).map(KEPT).to_numpy())
    return pd.DataFrame(signs, columns=["memory", "mood", "sleep", "noise"]).assign(
        group=group,
        diagnosed=recorded.astype(int),
        test=np.where(ill, 7.0, 5.0) + random.random(rows),
        medicine=(ill & (random.random(rows) < 0.3)).astype(int),
        gene=ill + random.normal(size=rows),
    )


def cell_table(bags, seed=0, instances=20):
    """Synthetic: one row a cell. Three cells of each ill patient stand out."""
    random = np.random.default_rng(seed)
    patients = pd.DataFrame({"patient": [f"{n:04}" for n in range(bags)], "sex": random.choice(["F", "M"], bags)})
    patients["subtype"] = random.choice(["healthy", "ill"], bags)
    cells = patients.loc[patients.index.repeat(instances)].reset_index(drop=True)
    cells[["size", "shape", "grain"]] = random.normal(size=(len(cells), 3))
    cells.loc[(cells.index % instances < 3) & (cells["subtype"] == "ill"), "size"] += 5
    return cells.sample(frac=1, random_state=seed).reset_index(drop=True)


def project_in(folder, settings, policy):
    config = Config.parse({"name": "studied", **settings}, "settings")
    return ProjectFiles(folder, config, Policy.parse(policy, "policy"), CardProse())


PROXIES = [{"column": "test", "at_least": 6.5}, "medicine"]
SETTINGS = {"data": {"label": "diagnosed"}, "underdiagnosis": {"marker": "gene"}}
POLICY = {
    "attribute": [{"name": "group", "reference": "A"}],
    "protected_attributes_at_decision": "allow",
    "underdiagnosis": {"proxies": PROXIES},
}
BAG_SETTINGS = {"data": {"label": "subtype", "positive": "ill"}, "bags": {"id": "patient", "networks": 1}}
BAG_POLICY = {"attribute": [{"name": "sex"}]}


@pytest.fixture(scope="session")
def records():
    return health_records(2400)


@pytest.fixture(scope="session")
def torch():
    return require_module("torch")
