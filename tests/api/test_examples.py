"""Each example in the public docstrings is run, in the order of the source, on synthetic people."""

import doctest
import inspect
from datetime import date, timedelta

import pytest
from sklearn.linear_model import LogisticRegression

import fairgate
from fairgate.registry.ledger.keys import Key
from tests.registry.world import cohort

pytestmark = pytest.mark.slow

PUBLIC = [getattr(fairgate, name) for name in fairgate.__all__ if name != "models"]
METHODS = [
    each
    for part in fairgate.Project.__mro__
    for name, each in vars(part).items()
    if name[0] != "_" and inspect.isfunction(each)
]
FUNCTIONS = [each for each in PUBLIC if inspect.isfunction(each)]


def name_an_approver(project, file):
    with (project.root / "governance/policy.toml").open("a") as policy:
        policy.write(f'[approval.approvers]\nreviewer = "{Key.open(file).public}"\n')


def test_each_public_name_is_documented():
    assert all(each.__doc__ for each in [*PUBLIC, *METHODS])
    assert [each.__name__ for each in [*FUNCTIONS, *METHODS] if ">>>" not in each.__doc__] == []


def test_the_examples_do_as_they_say(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    train, held_out = cohort(6000, seed=1).drop(columns="skewed"), cohort(6000, seed=2)
    train.to_csv("clinic.csv", index=False)
    assert command("init", "clinic", "--data", "clinic.csv", "--label", "ill", "--group", "sex").code == 0
    estimator, other = (LogisticRegression(C=C).fit(train[["signal"]], train.ill) for C in (1, 0.01))
    names = {"estimator": estimator, "other_estimator": other, "held_out": held_out, "fairgate": fairgate}
    names |= {"next_month": date.today() + timedelta(30), "name_an_approver": name_an_approver}
    text = "\n\n".join(inspect.cleandoc(each.__doc__) for each in [fairgate.Project, *METHODS, *FUNCTIONS])
    report = []
    outcome = doctest.DocTestRunner().run(
        doctest.DocTestParser().get_doctest(text, names, "", "", 0), out=report.append
    )
    assert outcome.attempted > 25 and not outcome.failed, "".join(report)
