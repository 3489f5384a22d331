"""One scan gives the counts that the rows hold, wherever they are stored and whoever counts them."""

import pickle
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairgate import tables
from fairgate.errors import InputError
from fairgate.policy import Attribute
from fairgate.tables import Columns
from fairgate.workers import using_workers

PLAIN = Columns(label="y", prediction="p")
SCORED = Columns(label="y", score="s", threshold=0.5)
BY_GROUP = [Attribute(name="g")]


def totals(evidence, field="rows"):
    found = Counter()
    for cell, *key, value in zip(
        evidence.cell, evidence.label, evidence.prediction, getattr(evidence, field), strict=True
    ):
        found[(*evidence.cells[cell], *key)] += value
    return dict(found)


def people(rows=600):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "g": random.choice(["Male", "MALE", "Female", "?"], rows, p=[0.4, 0.1, 0.45, 0.05]),
            "age": random.integers(18, 90, rows),
            "y": random.integers(0, 2, rows),
            "s": random.random(rows).round(4),
            "w": random.integers(1, 5, rows) / 2,
            "id": random.integers(0, rows // 3, rows),
        }
    )


@settings(max_examples=30)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["a", "A ", "b", None, "NA", 2, 2.0]),
            st.sampled_from([None, 39.9, 40, "40,5", "?"]),
            st.sampled_from([0, 1, "1.0", True, "false", None]),
            st.sampled_from([0, 1.0, "TRUE"]),
        ),
        min_size=1,
        max_size=20,
    )
)
def test_counts_agree_with_the_groups_and_labels_that_training_sees(rows):
    frame = pd.DataFrame(rows, columns=["g", "age", "y", "p"], dtype=object).map(
        lambda value: "" if value is None else str(value)
    )
    attributes = [Attribute(name="g"), Attribute(name="age", bins=(40,))]
    groups = tables.group_frame(frame, attributes)
    codes = [tables.encode_labels(frame[name])[0] for name in ("y", "p")]
    expected = Counter(zip(groups["g"], groups["age"], *codes, strict=True))
    assert totals(tables.count(frame, PLAIN, attributes)) == expected


def test_sums_of_weights_and_scores():
    frame = people()
    evidence = tables.count(frame, Columns("y", None, "s", 0.5, "w", "id"), BY_GROUP)
    sums = [evidence.weight, evidence.weight_squared, evidence.score_sum, evidence.score_squared]
    expected = [frame.w, frame.w**2, frame.w * frame.s, frame.w * frame.s**2]
    assert [each.sum() for each in sums] == pytest.approx([each.sum() for each in expected])
    assert evidence.rows[evidence.prediction == 1].sum() == (frame.s >= 0.5).sum()
    assert len(set(evidence.subject)) == frame.id.nunique()
    assert evidence.probabilities


@given(st.lists(st.floats(-1e9, 1e9), min_size=2, max_size=30))
@settings(max_examples=30)
def test_score_bins_never_fall_as_the_score_rises(scores):
    frame = pd.DataFrame(
        {"g": "a", "y": 1, "s": sorted(scores), "w": range(1, len(scores) + 1), "id": range(len(scores))}
    )
    evidence = tables.count(frame, Columns("y", None, "s", 0.5, "w", "id"), BY_GROUP)
    assert (np.diff(evidence.score_bin[np.argsort(evidence.weight)]) >= 0).all()
    if all(0 <= score <= 1 for score in scores):
        assert evidence.probabilities
    elif any(not -1e-9 < score < 1 + 1e-9 for score in scores):
        assert not evidence.probabilities


@pytest.mark.parametrize("kind", ["float32", "float64", "str"])
def test_a_score_at_the_threshold_is_positive(kind):
    frame = pd.DataFrame({"g": "a", "y": 1, "s": pd.Series([0.7, 0.69]).astype(kind)})
    assert totals(tables.count(frame, Columns("y", score="s", threshold=0.7), BY_GROUP)) == {
        ("a", 1, 1): 1,
        ("a", 1, 0): 1,
    }


def test_a_subject_is_one_person_in_any_spelling_and_a_missing_one_is_nobody_else():
    frame = pd.DataFrame({"g": "a", "y": 1, "p": 1, "id": ["P1", " p1", "7", "7.0", "?", "?"]})
    evidence = tables.count(frame, Columns("y", "p", subject="id"), BY_GROUP)
    assert len(set(evidence.subject)) == 4
    assert "Some rows have no 'id'" in evidence.notes[0]


@pytest.mark.parametrize(
    ("labels", "predictions", "positive"),
    [
        (["yes", "no"], [1, 0], "yes"),
        (["yes", "yes"], [1, 1], "yes"),
        ([1, 0], ["yes", "no"], None),
        ([1, 0], [0.9, 0.2], None),
        ([1, 2], [0, 1], 2),
        ([0, 1, 2], [0, 0, 1], 2),
        (["a", "b", "c"], ["a", "b", "d"], None),
    ],
)
def test_predictions_in_other_values_than_the_labels_are_refused(labels, predictions, positive):
    with pytest.raises(InputError, match="do not match the labels"):
        tables.count(pd.DataFrame({"g": "a", "y": labels, "p": predictions}), PLAIN, BY_GROUP, positive=positive)


def test_a_class_that_the_model_knows_need_not_be_among_the_labels():
    frame = pd.DataFrame({"g": "a", "y": ["a", "b"], "p": ["a", "c"]})
    assert tables.count(frame, PLAIN, BY_GROUP, classes=("a", "b", "c")).classes == ("a", "b", "c")


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("s", "NA", "score 's' is missing or not a finite number in row 3"),
        ("s", "about 0.4", "score 's' is missing or not a finite number in row 3"),
        ("s", "inf", "score 's' is missing or not a finite number in row 3"),
        ("p", "", "prediction 'p' is missing in row 3"),
        ("w", "-1", "weight 'w' is missing, negative or not a finite number in row 3"),
        ("w", "", "weight 'w' is missing, negative or not a finite number in row 3"),
        ("age", "90+", "'age' has bins, and is not a finite number in row 3"),
    ],
)
def test_an_unusable_cell_stops_the_count_and_is_located(tmp_path, column, value, message):
    frame = people(30).assign(p=1).astype(str)
    frame.loc[2, column] = value
    frame.to_csv(tmp_path / "rows.csv", index=False)
    with pytest.raises(InputError, match=message):
        tables.count(tmp_path / "rows.csv", Columns("y", "p", "s", weight="w"), [Attribute(name="age", bins=(40,))])


def test_markers_and_lumped_labels_are_reported():
    frame = pd.DataFrame({"g": ["EU", "NA", ""] * 5, "y": ["yes", *["no"] * 12, "rare", "Rare"], "p": "yes"})
    assert tables.count(frame, PLAIN, BY_GROUP, positive="yes").notes == (
        "In 'g', these count as missing: 'NA'.",
        "'y' holds 'no', 'yes' and 1 more that few rows have. All but 'yes' count as negative.",
    )


def test_unlabelled_rows_are_kept():
    evidence = tables.count(pd.DataFrame({"g": "a", "y": [1, None, 0], "p": 1}), PLAIN, BY_GROUP)
    assert totals(evidence) == {("a", 1, 1): 1, ("a", -1, 1): 1, ("a", 0, 1): 1}


def test_a_doubtful_number_far_down_a_file_is_not_guessed(tmp_path):
    (tmp_path / "rows.csv").write_text("g,y,s\n" + "a,1,5\n" * 30_000 + 'a,1,"1,234"\n')
    with pytest.raises(InputError, match="row 30,001"):
        tables.count(tmp_path / "rows.csv", SCORED, BY_GROUP)


@pytest.mark.parametrize("rows", [120, 5000])
def test_an_identifier_is_refused_as_a_group_or_a_label_and_never_shown(rows):
    frame = pd.DataFrame({"id": [f"secret{row}" for row in range(rows)], "g": "a", "y": 1, "p": 1})
    for columns, attributes in [(PLAIN, [Attribute(name="id")]), (Columns("id", "p"), BY_GROUP)]:
        with pytest.raises(InputError, match=r"'id' has .* different values") as caught:
            tables.count(frame, columns, attributes)
        assert "secret" not in str(caught.value)


def test_names_and_values_stay_text_in_sql(tmp_path):
    name, value = "g\"); DROP VIEW rows; --'", "x'); SELECT error('ran'); --"
    frame = pd.DataFrame({name: [value, "b"], "y": [1, 0], "p": [1, 0]})
    frame.to_csv(tmp_path / "rows.csv", index=False)
    frame.to_json(tmp_path / "rows.jsonl", orient="records", lines=True)
    frame.to_parquet(tmp_path / "parts", partition_cols=[name])
    for source in (frame, tmp_path / "rows.csv", tmp_path / "rows.jsonl", tmp_path / "parts"):
        assert totals(tables.count(source, PLAIN, [Attribute(name=name)])) == {(value, 1, 1): 1, ("b", 0, 0): 1}


def test_duckdb_may_not_fetch_extensions_or_spill_rows():
    with tables.open_table(people(3)) as table:
        names = ("autoinstall_known_extensions", "autoload_known_extensions", "temp_directory")
        assert [table.fetch(f"SELECT current_setting('{name}')")[0][0] for name in names] == [False, False, ""]


@pytest.fixture
def partitions(tmp_path):
    frame = people()
    frame[:200].assign(g=frame.g.str.upper()).to_csv(tmp_path / "1.csv", index=False, sep=";", decimal=",")
    frame[200:400].to_parquet(tmp_path / "2.parquet")
    (tmp_path / "3.csv").write_text(frame[400:].to_csv(index=False) + "  \n")
    return tmp_path


def assert_same_with(mapper, source):
    columns = Columns("y", None, "s", 0.5, "w", "id")
    alone = tables.count(source, columns, BY_GROUP)
    with using_workers(mapper):
        shared = tables.count(source, columns, BY_GROUP)
    assert alone.rows.sum() == 600
    assert (shared.cells, shared.notes, totals(shared)) == (alone.cells, alone.notes, totals(alone))
    assert totals(shared, "score_sum") == pytest.approx(totals(alone, "score_sum"))
    assert set(shared.subject) == set(alone.subject)


def test_workers_get_one_file_each_and_change_nothing(partitions):
    sent = []

    def mapper(work, items):
        sent.extend(items)
        return [pickle.loads(pickle.dumps(work))(pickle.loads(pickle.dumps(item))) for item in items]

    assert_same_with(mapper, partitions)
    assert len(sent) == 3


@pytest.mark.slow
def test_another_process_counts_the_same(partitions):
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        assert_same_with(lambda work, items: list(pool.map(work, items)), partitions)


GROUP_COLUMNS = {
    "objects": pd.Series([1, "1", 2.0, None], dtype=object),
    "nullable": pd.Series([1, 1, 2, None], dtype="Int64"),
    "floats": pd.Series([1, 1, 2, None], dtype="float16"),
    "number categories": pd.Series([1, 1, 2, None], dtype="category"),
    "text categories": pd.Series(["1", "1", "2", None], dtype=pd.CategoricalDtype(["1", "2", "unused"])),
    "strings": pd.Series(["1", "1", "2", None], dtype="string"),
    "arrow": pd.Series([1, 1, 2, None], dtype="int8[pyarrow]"),
    "sparse": pd.Series([1, 1, 2, None], dtype="Sparse[float]"),
}


@pytest.mark.parametrize("kind", GROUP_COLUMNS)
def test_any_pandas_type_gives_the_same_groups(kind):
    frame = pd.DataFrame({"g": GROUP_COLUMNS[kind], "y": True, "p": 1.0}).set_axis([5, 5, 3, 3])
    assert totals(tables.count(frame, PLAIN, BY_GROUP)) == {("1", 1, 1): 2, ("2", 1, 1): 1, (None, 1, 1): 1}
    assert tables.group_frame(tables.read(frame), BY_GROUP)["g"].tolist() == ["1", "1", "2", None]


def test_bins_cut_by_pandas_keep_their_names():
    frame = pd.DataFrame({"g": pd.cut([20, 70], [0, 40, 100]), "y": 1, "p": 1})
    assert tables.count(frame, PLAIN, BY_GROUP).cells == (("(0, 40]",), ("(40, 100]",))


def test_a_late_change_of_type_among_python_objects_loses_nothing():
    frame = pd.DataFrame({"g": pd.Series([1] * 5000 + [1.5, "b", pd.NA] + [1] * 5000, dtype=object), "y": 1, "p": 1})
    assert tables.count(frame, PLAIN, BY_GROUP).cells == (("1",), ("1.5",), ("b",), (None,))
