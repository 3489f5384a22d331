"""`fairgate audit`: exit codes, output and what it loads."""

import json
import subprocess
import sys

import pytest

from tests.auditing.rows import FAIR, THIN, UNFAIR, rows_from

OPTIONS = ("--label", "y", "--prediction", "p", "--group", "g")


@pytest.fixture
def saved(tmp_path):
    def save(counts, name="rows.csv"):
        rows_from(counts).to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("counts", "verdict", "code"), [(FAIR, "pass", 0), (UNFAIR, "fail", 3), (THIN, "inconclusive", 4)]
)
def test_the_exit_code_and_the_json_carry_the_verdict(command, saved, counts, verdict, code):
    outcome = command("audit", saved(counts), *OPTIONS, "--json")
    result = json.loads(outcome.out)
    assert (outcome.code, outcome.err, result["verdict"]) == (code, "", verdict)
    assert {"balanced_accuracy", "theil_index"} <= result["overall"].keys()
    assert {
        group["group"]: (group["tp"], group["fn"], group["fp"], group["tn"]) for group in result["groups"]
    } == counts
    for check in result["checks"]:
        assert {"metric", "attribute", "group", "reference", "value", "low", "high", "status"} <= check.keys()


def test_several_files_are_one_table(command, saved):
    files = [saved({group: counts}, f"{group}.csv") for group, counts in FAIR.items()]
    assert json.loads(command("audit", *files, *OPTIONS, "--json").out)["rows"] == 4800


def test_the_table_shows_the_worst_pair_and_names_as_they_are(command, saved):
    path = saved({"<=30": FAIR["a"], "[bold]": FAIR["a"], "[70-80)": UNFAIR["b"]})
    lines = command("audit", path, *OPTIONS, "--reference", "g=<=30").out.splitlines()
    assert any(line.startswith("fail") and "[70-80) against <=30" in line and "-0.350" in line for line in lines)
    assert any(line.startswith("g: [bold]") for line in lines)


def test_the_table_says_which_outcome_is_favourable(command, saved):
    assert "favourable outcome: 0." in command("audit", saved(THIN), *OPTIONS, "--favourable", 0).out


def test_scores_and_bins(command, tmp_path):
    (tmp_path / "rows.csv").write_text("age;y;s\n39,9;1;0,5\n40;1;0,49\n65;0;0,7\n")
    options = ("--label", "y", "--score", "s", "--threshold", 0.5, "--group", "age", "--bins", "age=40,65", "--json")
    groups = json.loads(command("audit", tmp_path / "rows.csv", *options).out)["groups"]
    assert [(group["group"], group["tp"], group["fn"], group["fp"]) for group in groups] == [
        ("<40", 1, 0, 0),
        ("[40-65)", 0, 1, 0),
        ("65+", 0, 0, 1),
    ]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--group", "gg"), "Did you mean 'g'?"),
        (("--reference", "a"), "an equals sign"),
        (("--reference", "g=a", "--reference", "g=b"), "twice"),
        (("--bins", "g=old"), "age=40,65"),
        (("--policy", "absent.toml"), "absent.toml"),
        (("--export", "out.xlsx"), "must end in .csv"),
    ],
)
def test_bad_input_exits_with_2_and_prints_no_result(command, saved, options, cause):
    outcome = command("audit", saved(THIN), *OPTIONS, *options, "--json")
    assert (outcome.code, outcome.out) == (2, "")
    assert cause in outcome.err


def test_the_export_never_replaces_the_input(command, saved):
    path = saved(THIN)
    before = path.read_bytes()
    assert command("audit", path.parent, *OPTIONS, "--export", path).code == 2
    assert path.read_bytes() == before


def test_the_command_loads_no_heavy_library(saved):
    script = (
        "import atexit, sys\n"
        "heavy = {'pandas', 'pyarrow', 'sklearn', 'scipy.stats', 'mlflow', 'jinja2'}\n"
        "atexit.register(lambda: print(sorted(heavy & sys.modules.keys()), file=sys.stderr))\n"
        "from fairgate.cli import start\n"
        "start()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, "audit", saved(THIN), *OPTIONS], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (4, "[]\n")
