"""Writes format-1.tar.xz: small projects on synthetic data, as release 4a279c6 stored them.

It runs on that release only: PYTHONPATH=CHECKOUT/src:CHECKOUT python make_format_1.py /srv/released
"""

import json
import os
import sys
import tarfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import mlflow.pyfunc
import mlflow.sklearn
import numpy as np
import pandas as pd
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from sklearn.linear_model import LogisticRegression

from examples.projects import change_settings
from fairgate import registry
from fairgate.cli import main
from fairgate.models import search
from fairgate.project import Project
from fairgate.registry.keys import Key
from tests.registry.world import cohort, too_few
from tests.studies.conftest import PROXIES, cell_table, health_records

ARCHIVE = Path(__file__).resolve().with_name("format-1.tar.xz")
TODAY = datetime.now(UTC).date()
CANDIDATES = [
    *((learner, "cutoffs") for learner in ("logistic_regression", "svc", "random_forest", "xgboost")),
    *(
        ("logistic_regression", mitigation)
        for mitigation in (
            "reweighing",
            "disparate_impact_remover",
            "prejudice_remover",
            "adversarial_debiasing",
            "reject_option",
        )
    ),
    ("sklearn.naive_bayes.GaussianNB", "reweighing"),
]


def fairgate(*words, codes=(0,)):
    try:
        main([str(word) for word in words])
    except SystemExit as stop:
        assert (stop.code or 0) in codes, (words, stop.code)


def key(number):
    """Made from a number, so that a test can sign as the same person."""
    path = Path(f"keys/{number}.pem").resolve()
    path.parent.mkdir(exist_ok=True)
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    path.write_bytes(Ed25519PrivateKey.from_private_bytes(bytes([number]) * 32).private_bytes(*form))
    path.chmod(0o600)
    return path


def table(name, rows):
    rows.round(3).to_csv(f"{name}.csv", index=False)
    return f"{name}.csv"


def foreign(name, column, strength=1.0, **options):
    rows = cohort(1000, seed=0)
    model = LogisticRegression(C=strength).fit(rows[[column]], rows.ill)
    mlflow.sklearn.save_model(model, f"models/{name}", pip_requirements=[], **options)
    return f"models/{name}"


def gate_only(name):
    data = table("first", cohort(4000, seed=1))
    options = ["--label", "ill", "--group", "sex", "--reference", "sex=M", "--name", name]
    fairgate("init", name, "--gate-only", "--data", data, *options)
    return "--project", name


def team():
    """Approvers, a looser policy, a cut-off, a failure, a waiver, a rollback, the monitor's state and a bundle."""
    project, reviewer = gate_only("team"), ("--key", key(2))
    approval = {"required": 1, "approvers": {"reviewer": Key.open(key(2)).public}}
    change_settings(Path("team"), {"monitor": {"id": "id"}}, {"approval": approval})
    fairgate("gate", foreign("biased", "skewed"), "--data", table("second", cohort(4000, 2)), *project, codes=[3])
    policy = Path("team/governance/policy.toml")
    policy.write_text(policy.read_text().replace("max = 1.25", "max = 1.3"))
    fairgate("approve", "--policy", *reviewer, *project)
    scorer = foreign("scorer", "signal", pyfunc_predict_fn="predict_proba")
    fairgate("gate", scorer, "--data", "first.csv", "--threshold", 0.45, "--output", 1, *project)
    fairgate("approve", "--comment", "Read the card.", *reviewer, *project)
    fairgate("promote", *project)
    few = too_few()
    few.loc[0, "sex"] = "Rarity"
    fairgate("gate", foreign("pilot", "signal", 0.01), "--data", table("few", few), *project, codes=[4])
    checks = [f"--check={c.id}" for c in registry.dossier(Project.open("team")).evaluation.decision.open_checks]
    fairgate("waive", *checks, "--reason", "A pilot.", "--expires", TODAY + timedelta(300), *reviewer, *project)
    fairgate("approve", *reviewer, *project)
    fairgate("promote", *project)
    fairgate("rollback", "--reason", "The pilot is over.", *project)
    fairgate("gate", foreign("waiting", "signal", 0.1), "--data", table("third", cohort(4000, 3)), *project)
    fairgate("approve", *reviewer, *project)

    logs = cohort(12000, seed=4).assign(id=range(12000), served=2)
    logs["time"] = pd.Timestamp(TODAY) - pd.to_timedelta(40 - logs.id // 300, "D")
    logs["prediction"] = (np.where(logs.id < 6000, logs.signal, logs.skewed) > 1.25) * 1
    Path("team/logs").mkdir()
    logs[["id", "time", "served", "sex", "ill", "prediction"]].to_csv("team/logs/served.csv", index=False)
    change_settings(Path("team"), {"monitor": {"version": "served"}}, {})
    fairgate("monitor", *project, codes=[3])
    fairgate("alerts", "--acknowledge", "all", "--comment", "Looking into it.", *project)
    fairgate("export", "live", "--out", "bundle.zip", *project)


def regated():
    """A version that failed, was gated again on a kinder file, and is live."""
    project, model, rows = gate_only("regated"), foreign("regated", "signal"), cohort(4000, seed=5)
    fairgate("gate", model, "--data", table("unfair", rows.assign(signal=rows.skewed)), *project, codes=[3])
    fairgate("gate", model, "--data", "first.csv", *project)
    fairgate("promote", *project)


def trained(name, rows, options, runs, policy=None):
    fairgate("init", name, "--data", table(name, rows), *options)
    for settings in runs:
        change_settings(Path(name), settings, policy or {})
        fairgate("run", "--project", name, codes=[0, 3, 4])


def trained_projects():
    search._LUCK = -1  # so that the named mitigation is chosen, and not the plain model
    people = cohort(9000, seed=6).drop(columns="signal")
    people["clinic"] = np.where(np.random.default_rng(0).random(9000) < 0.97, people.sex, "both")
    people["clinic"] = people.clinic.map({"F": "north", "M": "south", "both": "east"})
    by_sex, clinical = ["--label", "ill", "--group", "sex"], ["--domain", "clinical"]
    each = [{"search": {"learners": [learner], "mitigations": [method]}} for learner, method in CANDIDATES]
    trained("learners", people, [*by_sex, *clinical], each)
    trained("inferred", people, by_sex, each[:1])
    stages = people.assign(ill=np.where(people.ill == 0, "well", np.where(people.age > 50, "late", "early")))
    trained("classes", stages.head(2000), [*by_sex, *clinical], each[:1])
    options = ["--label", "diagnosed", "--group", "group", *clinical]
    mode = {"underdiagnosis": {"marker": "gene"}}
    trained("underdiagnosis", health_records(2400), options, [mode], {"underdiagnosis": {"proxies": PROXIES}})
    options = ["--label", "subtype", "--positive", "ill", "--group", "sex", "--subject", "patient"]
    trained("bags", cell_table(80), options, [{"bags": {"id": "patient", "networks": 1}}])


def expected(name):
    """What the release says of each version, and what the version answers."""
    project = Project.open(name)
    store, versions = registry.Registry(project), {}
    rows = pd.read_csv(project.root / project.config.data.path).head(400)
    for version in dict.fromkeys(entry.version for entry in store.ledger.find("evaluation")):
        read = registry.dossier(project, version)
        evaluation = read.evaluation
        model = mlflow.pyfunc.load_model(store.tracking.location(project.config.name, version))
        if not read.obstacles:
            model = registry.load(f"models:/{project.config.name}/{version}", project=project)
        versions[version] = {
            "chosen": evaluation.training and evaluation.training.chosen,
            "verdict": evaluation.decision.verdict,
            "live": read.live,
            "holds": not read.obstacles,
            "approvals": len(read.approvals),
            "waivers": len(read.waivers),
            "alerts": sorted(alert.id for alert in read.alerts),
            "inputs": list(getattr(store.predictor(version).inner, "feature_names_in_", rows.columns)),
        }
        versions[version]["answers"] = model.predict(rows[versions[version]["inputs"]]).tolist()
    return versions


def pack(projects):
    def without_extras(member):
        member.uname = member.gname = ""
        left_out = {"prefect", "plots", "card", "__pycache__", "cache", "tmp", "registered_model_meta"}
        return None if left_out & set(Path(member.name).parts) else member

    with tarfile.open(ARCHIVE, "w:xz", preset=9) as archive:
        for name in (*projects, "models", "first.csv", "bundle.zip", "expected.json"):
            archive.add(name, filter=without_extras)


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True)
    os.chdir(sys.argv[1])
    os.environ["FAIRGATE_KEY"] = str(key(1))
    team()
    regated()
    trained_projects()
    names = sorted(path.parent.name for path in Path().glob("*/fairgate.toml"))
    Path("expected.json").write_text(json.dumps({"day": str(TODAY), "projects": {n: expected(n) for n in names}}))
    pack(names)
