import tomllib

import pandas as pd
import pytest

from fairgate import example, validation
from fairgate.policy.model import Guards
from fairgate.project import ProjectFiles
from tests.guides import REPOSITORY

OPTIONS = ["--label", "diagnosis", "--positive", example.DISEASE, "--group", "sex"]


@pytest.fixture
def data(tmp_path):
    example.cohort(1000).to_csv(tmp_path / "my cohort.csv", index=False)
    return tmp_path / "my cohort.csv"


def test_the_repository_is_the_example_project(tmp_path, command):
    outcome = command("init", tmp_path, "--example")
    assert outcome.code == 0 and "synthetic" in outcome.out
    written = [path.relative_to(tmp_path) for path in tmp_path.rglob("*") if path.is_file()]
    shared = [path for path in written if path.parts[0] not in ("data", ".dvc", ".gitignore")]
    assert len(shared) >= 7
    for path in shared:
        assert (REPOSITORY / path).read_text() == (tmp_path / path).read_text(), path


def test_options_reach_the_settings_in_the_spelling_of_the_file(tmp_path, data, command):
    options = ["--group", " AGE", "--reference", "Sex=male", "--subject", "Patient_ID", "--domain", "hiring"]
    refused = command("init", tmp_path / "p", "--data", data, *OPTIONS, *options)
    assert (refused.code, "--favourable" in refused.err, (tmp_path / "p").exists()) == (2, True, False)
    options += ["--favourable", "other"]
    assert command("init", tmp_path / "p", "--data", data, *OPTIONS, *options).code == 0
    project = ProjectFiles.open(tmp_path / "p")
    sex, age = project.policy.attributes
    assert (project.config.name, project.subject) == ("my-cohort", "patient_id")
    assert (sex.reference, sex.expected) == ("male", ("female", "male"))
    assert age.name == "age" and age.bins
    assert project.policy.protected_attributes_at_decision == "forbid"
    assert all(result.passed for result in validation.validate(project, validation.load(project)[0]))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--label", "diagnosys", "--group", "sex"], "Did you mean 'diagnosis'"),
        ([*OPTIONS, "--drop", "visit_data"], "visit_date"),
        ([*OPTIONS, "--reference", "sex=man"], "man"),
        ([*OPTIONS, "--reference", "referral=self"], "referral"),
        ([*OPTIONS, "--group", "patient_id"], "patient_id"),
        ([*OPTIONS, "--group", "diagnosis"], "both the label"),
        ([*OPTIONS, "--name", "../up"], "name"),
        (["--label", "diagnosis", "--group", "sex"], "other"),
        ([*OPTIONS, "--data", "absent.csv"], "absent.csv"),
        (["--label", "diagnosis"], "--group"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(tmp_path, data, command, options, cause):
    outcome = command("init", tmp_path / "p", "--data", data, *options)
    assert outcome.code == 2 and cause in outcome.err
    assert not (tmp_path / "p").exists()


@pytest.mark.parametrize("value", [0, 1])
def test_a_label_with_one_class_is_refused(tmp_path, data, command, value):
    pd.read_csv(data).assign(y=value).to_csv(data, index=False)
    outcome = command("init", tmp_path / "p", "--data", data, "--label", "y", "--group", "sex")
    assert outcome.code == 2 and "only one class" in outcome.err


def test_an_existing_folder_keeps_its_files(tmp_path, data, command):
    (tmp_path / ".gitignore").write_text("mine")
    assert command("init", tmp_path, "--data", data, *OPTIONS).code == 0
    assert {"mine", "/data/"} <= set((tmp_path / ".gitignore").read_text().splitlines())
    (tmp_path / "governance/policy.toml").write_text("# edited")
    assert command("init", tmp_path, "--data", data, *OPTIONS).code == 2
    assert (tmp_path / "governance/policy.toml").read_text() == "# edited"


def test_a_failure_while_writing_is_undone(tmp_path, data, command):
    (tmp_path / "p").mkdir()
    (tmp_path / "p/model_cards").write_text("a file in the way")
    assert command("init", tmp_path / "p", "--data", data, *OPTIONS).code == 2
    assert [path.name for path in (tmp_path / "p").iterdir()] == ["model_cards"]


def test_names_stay_text_and_no_rare_value_reaches_a_file_for_git(tmp_path, data, command):
    odd = 'a "b" \\ $name = [1]'
    frame = pd.read_csv(data).rename(columns={"sex": odd, "mmse": "$path"}).assign(serial=range(1000))
    frame.loc[0, [odd, "referral", "age"]] = ["rare-group", "rare-referral", 117]
    frame.to_csv(data, index=False)
    assert command("init", tmp_path / "p", "--data", data, *OPTIONS[:4], "--group", odd, "--drop", "$path").code == 0
    assert ProjectFiles.open(tmp_path / "p").policy.attributes[0].name == odd
    assert tomllib.loads((tmp_path / "p/fairgate.toml").read_text())["data"]["drop"] == [
        "$path",
        "visit_date",
        "serial",
    ]
    text = (tmp_path / "p/expectations/data.json").read_text() + (tmp_path / "p/governance/policy.toml").read_text()
    assert not any(value in text for value in ("rare-", "117", "SYN-"))


def test_conflicting_rules_show_before_training(tmp_path, real_data, command):
    options = ["--label", "income", "--positive", ">50K", "--group", "sex"]
    outcome = command("init", tmp_path, "--data", real_data / "adult.csv.gz", *options)
    assert outcome.code == 0 and "choose between" in outcome.out and "disparate_impact" in outcome.out


@pytest.mark.slow
def test_a_group_too_small_ever_to_pass_shows_before_training(tmp_path, real_data, command):
    options = ["--label", "readmitted", "--positive", "<30", "--group", "gender", "--subject", "patient_nbr"]
    outcome = command("init", tmp_path, "--data", real_data / "diabetes130.csv.gz", *options)
    assert outcome.code == 0 and 'group = "Unknown/Invalid"' in outcome.out
    assert ProjectFiles.open(tmp_path).config.data.drop == ("encounter_id",)


def test_people_who_repeat_become_the_subject_and_unchecked_attributes_are_named(tmp_path, command):
    example.cohort(3000).to_csv(tmp_path / "visits.csv", index=False)
    outcome = command("init", tmp_path / "p", "--data", tmp_path / "visits.csv", *OPTIONS, "--drop", "patient_id")
    assert ProjectFiles.open(tmp_path / "p").subject == "patient_id" and "`subject`" in outcome.out
    assert "No rule covers 'age'," in outcome.out


def test_a_project_that_only_gates_is_sized_on_all_of_its_rows(tmp_path, command):
    example.cohort(5000).to_csv(data := tmp_path / "held out.csv", index=False)
    trains = command("init", tmp_path / "trains", "--data", data, *OPTIONS)
    gates = command("init", tmp_path / "gates", "--data", data, *OPTIONS, "--gate-only")
    assert "cross-fitting" in trains.out and not any(word in gates.out for word in ("cross-fitting", "inconclusive"))
    assert f"fairgate gate MODEL_URI --data '{data}'" in gates.out
    assert "search" not in tomllib.loads((tmp_path / "gates/fairgate.toml").read_text())
    assert not (tmp_path / "gates/expectations").exists()


def test_an_infinite_value_in_a_numeric_group_is_refused_by_name(tmp_path, command):
    rows = "".join(f"{row % 2},{row if row < 40 else 'inf'},{row % 7}\n" for row in range(100))
    (tmp_path / "rows.csv").write_text(f"y,age,x\n{rows}")
    outcome = command("init", tmp_path / "project", "--data", tmp_path / "rows.csv", "--label", "y", "--group", "age")
    assert (outcome.code, "'age' has bins" in outcome.err) == (2, True)


def test_codes_for_unknown_and_features_named_like_protected_attributes_are_pointed_out(tmp_path, command):
    rows = example.cohort(1500).drop_duplicates("patient_id").assign(MaritalStatus="single")
    rows.assign(age=rows.age.mask(rows.index % 40 == 0, 8888)).to_csv(tmp_path / "rows.csv", index=False)
    outcome = command("init", tmp_path / "p", "--data", tmp_path / "rows.csv", *OPTIONS, "--group", "age")
    assert "8888 seems to mean unknown" in outcome.out and "No rule covers 'MaritalStatus'" in outcome.out
    policy = ProjectFiles.open(tmp_path / "p").policy
    assert (policy.attributes[1].missing, policy.guards, policy.favourable) == (("8888",), Guards(), None)
