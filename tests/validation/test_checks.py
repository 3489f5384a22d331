import numpy as np
import pytest

from fairgate import example, validation
from fairgate.errors import InputError


def refusal(project, frame):
    with pytest.raises(InputError) as refused:
        validation.validate(project, frame)
    return str(refused.value)


def test_the_first_suite_accepts_more_data_of_the_same_kind(project):
    results = validation.validate(project, example.cohort(3000, seed=5))
    assert len(results) > 20
    assert all(result.passed for result in results)


def test_a_failure_gives_columns_and_counts_but_no_values(project):
    frame = example.cohort(1000)
    frame.loc[:99, "age"] = 98765
    frame.loc[:199, "referral"] = "a private note"
    message = refusal(project, frame)
    assert "'age'" in message and "100 of 1,000" in message
    assert "'referral'" in message and "200 of 1,000" in message
    assert "98765" not in message and "private" not in message


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda frame: frame.assign(mmse=np.nan), "'mmse'"),
        (lambda frame: frame.assign(mmse="not done"), "'mmse'"),
        (lambda frame: frame.drop(columns="faq"), "'faq' is missing"),
        (lambda frame: frame[frame["sex"] == "female"], "'male' to be present"),
        (lambda frame: frame.assign(diagnosis=example.DISEASE), "only one class"),
        (lambda frame: frame.head(100), "row_count"),
    ],
)
def test_broken_data_stops_with_its_cause(project, spoil, cause):
    assert cause in refusal(project, spoil(example.cohort(1500)))


@pytest.mark.parametrize("content", ["{", "[]", '{"name": "x", "expectations": [{"type": "nonsense", "kwargs": {}}]}'])
def test_a_broken_suite_is_named(project, content):
    (project.root / "expectations" / "extra.json").write_text(content)
    assert "extra.json" in refusal(project, example.cohort(1000))


def test_no_suite_is_no_pass(project):
    (project.root / "expectations" / "data.json").unlink()
    assert "no expectations" in refusal(project, example.cohort(1000))
