"""No order of commands makes a model live, or loads one, against a failure that stands. All rows are synthetic."""

import shutil
from contextlib import suppress
from itertools import count

import mlflow.sklearn
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from sklearn.tree import DecisionTreeClassifier

import fairgate
from fairgate.errors import FairgateError, RefusedError
from fairgate.registry.governance import signing
from fairgate.registry.governance.verify import verify
from fairgate.registry.ledger.keys import Key
from tests.registry.world import Team, cohort, too_few, unfair

pytestmark = pytest.mark.slow

CUTS = {"a": 1.1, "b": 1.4}
FILES = {"fair": cohort(4000, seed=1), "unfair": unfair(), "few": too_few().replace({"sex": {"F": "f"}})}
# Only the last lifts a failure on the unfair file.
POLICIES = {
    "default": ("", ""),
    "less sure": ("confidence = 0.9", ""),
    "a little wider": ("", '[[rule]]\nmetric = "equal_opportunity_difference"\nmin = -0.15\nmax = 0.15\n'),
    "wide open": ("", '[[rule]]\nmetric = "equal_opportunity_difference"\nmin = -0.95\nmax = 0.95\n'),
}
SIGNERS = st.sampled_from(["submitter", "reviewer", "reviewer"])
PICK = st.integers(0, 20)


def machine(folder, saved, empty_store, seen):
    numbers = count()

    class Lifecycle(RuleBasedStateMachine):
        """Keeps its own account of failures, from what it did and never from what the ledger concludes."""

        @initialize(model=st.sampled_from(list(saved)), required=st.integers(0, 1), then=st.sampled_from(list(FILES)))
        def start(self, model, required, then):
            self.team = Team.create(folder / f"project-{next(numbers)}", empty_store)
            self.approvers = self.team.approvers(required, "submitter", "reviewer")
            self.team.set_policy(tables=self.approvers)
            self.policy, self.model_of, self.failures, self.live = "default", {}, {}, None
            self.gate(model, "fair")
            self.approve(0, "reviewer")
            self.promote(0)
            self.gate(model, then)
            self.promote(0)

        def key(self, signer):
            return Key.open() if signer == "submitter" else self.team.key(signer)

        def version(self, pick):
            return list(self.model_of)[-1 - pick % len(self.model_of)]

        def has_failed(self, version):
            return self.policy != "wide open" and any(m[0] == self.model_of[version][0] for m in self.failures.values())

        @rule(model=st.sampled_from(list(saved)), file=st.sampled_from(list(FILES)))
        def gate(self, model, file):
            version = self.team.gate(saved[model], FILES[file]).version
            self.model_of[version] = model
            if file == "unfair" and self.policy != "wide open":
                self.failures[self.team.ledger.last("evaluation").number] = model

        @rule(pick=PICK, signer=SIGNERS)
        def approve(self, pick, signer):
            with suppress(FairgateError):
                self.team.api.approve(self.version(pick), key=self.key(signer))

        @rule(pick=PICK, signer=SIGNERS)
        def waive(self, pick, signer):
            with suppress(FairgateError):
                self.team.waive(self.version(pick), self.key(signer))

        @rule(pick=PICK)
        def promote(self, pick):
            try:
                self.went_live(self.team.registry.promote(self.version(pick)))
            except RefusedError:
                seen["refused for a failure"] += self.has_failed(self.version(pick))

        @rule()
        def rollback(self):
            with suppress(FairgateError):
                self.went_live(self.team.registry.rollback())

        def went_live(self, version):
            assert not self.has_failed(version)
            self.live = version
            seen["moves"] += 1

        @rule()
        def withdraw(self):
            with suppress(FairgateError):
                self.team.registry.withdraw("A complaint.")
                self.live = None

        @rule(name=st.sampled_from(list(POLICIES)), signer=st.sampled_from(["reviewer", "reviewer", "stranger"]))
        def edit_policy(self, name, signer):
            settings, rules = POLICIES[name]
            self.team.set_policy(settings, rules + self.approvers)
            try:
                signing.consent(self.team.project, self.team.key(signer))
                self.policy = name
            except RefusedError:
                settings, rules = POLICIES[self.policy]
                self.team.set_policy(settings, rules + self.approvers)

        @rule(pick=PICK, signer=SIGNERS)
        def set_aside(self, pick, signer):
            if self.failures:
                entry = list(self.failures)[pick % len(self.failures)]
                with suppress(RefusedError):
                    self.team.api.set_aside(entry, "A bad join.", key=self.key(signer))
                    assert signer == "reviewer"
                    files = self.failures[entry]
                    self.failures = {number: model for number, model in self.failures.items() if model != files}

        @invariant()
        def what_is_served_has_no_failure_that_stands(self):
            assert self.team.champion == self.live
            if self.live and self.has_failed(self.live):
                seen["failed while live"] += 1
                with pytest.raises(RefusedError):
                    fairgate.load(project=self.team.root)
                assert verify(self.team.project)

        def teardown(self):
            if hasattr(self, "team"):
                assert all("is live, but" in fault for fault in verify(self.team.project))
                shutil.rmtree(self.team.root)

    return Lifecycle


def test_no_model_is_live_against_a_failure_that_stands(tmp_path, empty_store):
    saved = {}
    for name, cut in CUTS.items():
        tree = DecisionTreeClassifier().fit(pd.DataFrame({"signal": [cut - 1, cut + 1]}), [0, 1])
        for form in ("pickle", "cloudpickle"):
            saved[name, form] = tmp_path / f"{name}-{form}"
            tree.saved_as = form  # so that the bytes differ
            mlflow.sklearn.save_model(tree, saved[name, form], serialization_format=form, pip_requirements=[])
    seen = dict.fromkeys(["moves", "refused for a failure", "failed while live"], 0)
    limits = settings(max_examples=25, stateful_step_count=20, suppress_health_check=list(HealthCheck))
    run_state_machine_as_test(machine(tmp_path, saved, empty_store, seen), settings=limits)
    assert all(seen.values()), seen
