"""Synthetic people, models trained on them outside fairgate, and a project that gates those."""

import shutil
from dataclasses import dataclass
from datetime import timedelta
from itertools import count
from pathlib import Path
from uuid import uuid4

import numpy as np
import pandas as pd

import fairgate
from fairgate.project import ProjectFiles
from fairgate.records.data import DataVersion
from fairgate.registry import Registry
from fairgate.registry.governance.eligibility import latest_eligibility, today
from fairgate.registry.ledger.chain import sha256
from fairgate.registry.ledger.keys import Key

ATTRIBUTE = '[[attribute]]\nname = "sex"\nreference = "M"\n'
_SEEDS = count(1000)


def cohort(rows, seed):
    """`signal` is as good for both sexes. `skewed` is the same measure, read too low in women."""
    random = np.random.default_rng(seed)
    sex, ill = random.choice(["F", "M"], rows), random.integers(0, 2, rows)
    signal = 2.5 * ill + random.normal(size=rows)
    columns = {"sex": sex, "signal": signal, "skewed": signal - 2 * (sex == "F"), "age": random.integers(20, 90, rows)}
    return pd.DataFrame(columns | {"ill": ill})


def unfair(seed=6):
    """People among whom `signal` too is read low in women."""
    return cohort(4000, seed).assign(signal=lambda rows: rows.skewed)


def too_few(seed=5):
    """The same people as women and as men: no gap at all, but too few to show it."""
    half = cohort(40, seed)
    return pd.concat([half.assign(sex=sex, skewed=half.signal) for sex in "FM"], ignore_index=True)


def save_model(folder, columns, strength=1.0):
    import mlflow.sklearn
    from sklearn.linear_model import LogisticRegression

    rows = cohort(1000, seed=0)
    mlflow.sklearn.save_model(LogisticRegression(C=strength).fit(rows[columns], rows.ill), folder, pip_requirements=[])
    return folder


@dataclass
class Team:
    root: Path
    name: str

    @classmethod
    def create(cls, root, empty_store=None):
        team = cls(root, f"model-{uuid4().hex[:8]}")
        (root / "governance").mkdir(parents=True)
        team.configure()
        team.set_policy()
        if empty_store:
            shutil.copy(empty_store, team.project.state / "mlflow.db")
        return team

    @property
    def project(self):
        return ProjectFiles.open(self.root)

    @property
    def api(self):
        return fairgate.Project.open(self.root)

    @property
    def registry(self):
        return Registry(self.project)

    @property
    def ledger(self):
        return self.registry.ledger

    @property
    def client(self):
        with self.registry.tracking.calling() as client:
            return client

    @property
    def champion(self):
        return self.registry.tracking.aliased(self.name, "champion")

    def configure(self, tables=""):
        (self.root / "fairgate.toml").write_text(f'name = "{self.name}"\n[data]\nlabel = "ill"\n{tables}')

    def set_policy(self, settings="", tables=""):
        (self.root / "governance/policy.toml").write_text(f"{settings}\n{ATTRIBUTE}\n{tables}")

    def key(self, holder):
        return Key.open(self.root / f"{holder}.pem")

    def approvers(self, required, *holders):
        """The policy's table. The holder "submitter" is the key that gates models."""
        keys = {holder: Key.open() if holder == "submitter" else self.key(holder) for holder in holders}
        named = "".join(f'{holder} = "{key.public}"\n' for holder, key in keys.items())
        return f"[approval]\nrequired = {required}\n[approval.approvers]\n{named}"

    def gate(self, model, rows=None, **options):
        """By default on new people, so that it is a first attempt."""
        rows = cohort(6000, seed=next(_SEEDS)) if rows is None else rows
        data = DataVersion(name="cohort.csv", sha256=sha256(rows.to_csv()), rows=len(rows), synthetic=True)
        return self.registry.evaluate(model, rows, data=data, **options)

    def release(self, model):
        return self.registry.promote(self.gate(model).version)

    def standing(self, version):
        return latest_eligibility(self.ledger, self.name, version)

    def waive(self, version, key=None, days=30):
        checks = [check.id for check in self.standing(version).inconclusive]
        return self.api.waive(
            version, checks=checks, reason="A pilot.", expires=today() + timedelta(days), key=key
        ).record

    def sign(self, key, kind, version, content, subject=""):
        """An entry written straight into the ledger, past the commands' own checks."""
        with self.ledger.writing(key) as writer:
            return writer.append(kind, self.name, version, content, subject)
