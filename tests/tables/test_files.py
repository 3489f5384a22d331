"""Files as people save them give the clean file's rows, or a message that names the cause and no one's values."""

import bz2
import gzip
import json
import lzma
import re
import traceback
import zipfile

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fairgate import tables
from fairgate.errors import InputError

CLEAN = "name,sex,age,y\nAnn Secret,F,34.5,1\nBo Secret,M,71,0\nCy Secret,F,55,0\nDi Secret,M,48,1\n"
EXPECTED = pd.DataFrame(
    {
        "name": ["Ann Secret", "Bo Secret", "Cy Secret", "Di Secret"],
        "sex": ["F", "M", "F", "M"],
        "age": [34.5, 71, 55, 48],
        "y": [1, 0, 0, 1],
    }
)
LINES = CLEAN.splitlines()


def saved(folder, content, name="rows.csv"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def workbook(path, sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def assert_clean(source, **options):
    pd.testing.assert_frame_equal(tables.read(source, **options), EXPECTED)


def refusal(source, **options):
    with pytest.raises(InputError) as caught:
        tables.read(source, **options)
    assert "Secret" not in "".join(traceback.format_exception(caught.value))
    return str(caught.value)


SAME_ROWS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal comma": CLEAN.replace("34.5", '"34,5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "stray spaces": CLEAN.replace(",", " , "),
    "no-break spaces": CLEAN.replace(",", "\u00a0,"),
    "empty rows": "\n".join([*LINES[:2], "", ",,,", " , , , ", *LINES[2:], ",,,", ""]),
    "line of spaces": "\n".join([*LINES[:2], "   ", *LINES[2:]]),
    "title": "Clinic report\n\n" + CLEAN,
    "title from a spreadsheet": "Clinic report,,,\nExported:,2024-01-01,,\n,,,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "grouped header": "Person,,Visit,\n" + CLEAN,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": LINES[0] + "\n" + ",\n".join(LINES[1:]) + ",\n",
    "files joined end to end": "\n".join([*LINES[:3], LINES[0], *LINES[3:]]),
    "pandas index": EXPECTED.to_csv(),
}


@pytest.mark.parametrize("form", SAME_ROWS)
def test_a_csv_file_gives_the_clean_rows(tmp_path, form):
    assert_clean(saved(tmp_path, SAME_ROWS[form]))


REFUSED = {
    "extra cell": (CLEAN.replace("Cy Secret", "Secret, Cy"), "Line 4 of .* has 5 of 4 cells"),
    "cut short": (CLEAN + "Ed Secret,M", "Line 6 of .* has 2 of 4 cells"),
    "open quote": (CLEAN.replace("55,0", '55,"0'), "quotation mark"),
    "latin-1": (CLEAN.replace("Bo", "Bö").encode("latin-1"), "not UTF-8"),
    "latin-1, far down": (
        (CLEAN + "Bo,M,1,0\n" * 9000 + "Bö Secret,M,1,0\n" + "Bo,M,1,0\n" * 9000).encode("latin-1"),
        "not UTF-8",
    ),
    "utf-16": (CLEAN.encode("utf-16"), "not UTF-8"),
    "totals": (CLEAN + "Total,,208.5,2\n", "row of totals"),
    "totals, far down": (CLEAN + "Bo,M,1,0\n" * 9000 + "TOTAL,,208.5,2\n", "row of totals"),
    "empty": ("", "is empty"),
    "header alone": (LINES[0], "no rows"),
    "no header": ("\n".join(LINES[1:]), "needs a row of column names"),
    "one name twice": (CLEAN.replace("age", "sex"), "2 columns .* are named 'sex'"),
    "misspelt name": (CLEAN.replace("sex", "sexe"), "Did you mean 'sexe'"),
}


@pytest.mark.parametrize("form", REFUSED)
def test_a_faulty_file_is_refused_without_showing_a_row(tmp_path, form):
    content, cause = REFUSED[form]
    assert re.search(cause, refusal(saved(tmp_path, content), columns=["sex", "y"]))


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [(".gz", gzip.compress), (".bz2", bz2.compress), (".xz", lzma.compress), (".zst", pa.Codec("zstd").compress)],
)
@pytest.mark.parametrize("form", [".csv", ".jsonl"])
def test_compressed_files(tmp_path, form, suffix, compress):
    text = CLEAN if form == ".csv" else EXPECTED.to_json(orient="records", lines=True)
    assert_clean(saved(tmp_path, bytes(compress(text.encode())), f"rows{form}{suffix}"))


def test_a_header_of_numbers_with_an_unnamed_index_is_still_the_header(tmp_path):
    frame = EXPECTED.rename(columns={"age": "0", "y": "1"})
    pd.testing.assert_frame_equal(tables.read(saved(tmp_path, frame.to_csv())), frame)


def test_a_first_row_of_data_never_becomes_the_names(tmp_path):
    assert "needs a row of column names" in refusal(saved(tmp_path, "\n".join(LINES[1:])))


def test_a_zip_file_of_one_table(tmp_path):
    with zipfile.ZipFile(tmp_path / "rows.zip", "w") as archive:
        archive.writestr("rows.csv", CLEAN)
    assert_clean(tmp_path / "rows.zip")


def test_a_compressed_file_that_was_cut_short_is_refused(tmp_path):
    whole = gzip.compress((CLEAN + "".join(f"Secret {row},F,1,1\n" for row in range(50_000))).encode())
    assert "cut short" in refusal(saved(tmp_path, whole[:-2000], "rows.csv.gz"))


def test_parquet_and_json(tmp_path):
    EXPECTED.set_axis([7, 5, 3, 9]).to_parquet(tmp_path / "rows.parquet")
    assert_clean(tmp_path / "rows.parquet")
    assert_clean(saved(tmp_path, EXPECTED.to_json(orient="records"), "rows.json"))
    assert_clean(saved(tmp_path, "\ufeff" + EXPECTED.to_json(orient="records", lines=True), "rows.JSONL"))


def test_a_json_key_that_first_appears_late_is_found(tmp_path):
    lines = [json.dumps({"y": 1})] * 3000 + [json.dumps({"y": "0", "sex": "F"})]
    frame = tables.read(saved(tmp_path, "\n".join(lines), "rows.jsonl"), columns=["y", "sex"])
    assert (frame["y"].sum(), frame["sex"].count()) == (3000, 1)


@pytest.mark.parametrize("good_lines", [1, 3000])
def test_damaged_json_is_refused(tmp_path, good_lines):
    path = saved(tmp_path, '{"y": 1}\n' * good_lines + '{"y": Secret}\n', "rows.jsonl")
    assert "JSON Lines" in refusal(path, columns=["y"])


def test_damaged_parquet_is_refused(tmp_path):
    assert "is not Parquet" in refusal(saved(tmp_path, EXPECTED.to_parquet()[:-20], "rows.parquet"))


def test_a_workbook_with_a_title_and_a_sheet_of_notes(tmp_path):
    rows = [["Clinic report"], [], list(EXPECTED), *EXPECTED.to_numpy().tolist()]
    path = workbook(tmp_path / "book.xlsx", {"Notes": [["About this file"]], "Data": rows})
    assert_clean(path, columns=list(EXPECTED))
    assert_clean(f"{path}#Data")


def test_a_cell_merged_down_a_column_holds_for_each_row(tmp_path):
    book = openpyxl.Workbook()
    for row in [[], [None, "sex", "y"], [None, "F", 1], [None, None, 0], [None, "M", 1]]:
        book.active.append(row)
    book.active.merge_cells("B3:B4")
    book.save(tmp_path / "book.xlsx")
    assert tables.read(tmp_path / "book.xlsx").to_dict("list") == {"sex": ["F", "F", "M"], "y": [1, 0, 1]}


def test_a_workbook_with_two_tables_asks_which(tmp_path):
    rows = [list(EXPECTED), *EXPECTED.to_numpy().tolist()]
    path = workbook(tmp_path / "book.xlsx", {"May": rows, "June": rows})
    assert "book.xlsx#May" in refusal(path, columns=["sex"])


@pytest.mark.parametrize(
    "convert",
    [lambda frame: frame, pa.Table.from_pandas, pl.from_pandas, lambda frame: pl.from_pandas(frame).lazy()],
    ids=["pandas", "arrow", "polars", "lazy polars"],
)
def test_tables_in_memory(convert):
    assert_clean(convert(EXPECTED.assign(age=["34,5", " 71", "55", "48"]).rename(columns={"sex": " sex "})))


def test_a_folder_whose_files_differ_in_order_case_and_format(tmp_path):
    saved(tmp_path, EXPECTED[:1].to_csv(index=False), "1.csv")
    saved(tmp_path, EXPECTED[1:2].iloc[:, ::-1].rename(columns=str.upper).to_csv(index=False, sep=";"), "2.csv")
    saved(tmp_path, EXPECTED[2:3].to_parquet(index=False), "3/a.parquet")
    saved(tmp_path, EXPECTED[3:].iloc[:, ::-1].to_parquet(index=False), "3/b.parquet")
    for bookkeeping in ("_SUCCESS", ".hidden.csv", "README.md"):
        saved(tmp_path, "not data", bookkeeping)
    assert_clean(tmp_path)
    assert_clean(f"{tmp_path}/**/*")


def test_a_file_that_lacks_a_column_is_named(tmp_path):
    saved(tmp_path, CLEAN, "1.csv")
    saved(tmp_path, EXPECTED.drop(columns="sex").to_csv(index=False), "2.csv")
    assert "2.csv" in refusal(tmp_path)
    assert len(tables.read(tmp_path, columns=["y"])) == 8


def test_partition_folders_are_columns_but_folders_above_the_source_are_not(tmp_path):
    root = tmp_path / "y=9" / "rows"
    EXPECTED.to_parquet(root, partition_cols=["sex"], index=False)
    frame = tables.read(root).sort_values("name", ignore_index=True)
    pd.testing.assert_frame_equal(frame[list(EXPECTED)], EXPECTED)


def test_a_file_named_twice_counts_once(tmp_path):
    (tmp_path / "latest.csv").symlink_to("rows.csv")
    assert_clean([saved(tmp_path, CLEAN), tmp_path, f"{tmp_path}/*.csv"])


def test_a_name_with_glob_characters_is_that_file_alone(tmp_path):
    saved(tmp_path, "name\nsomeone else\n", "it's 1.csv")
    assert_clean(saved(tmp_path, CLEAN, "it's [1].csv"))


def test_missing_sources_are_named(tmp_path):
    assert "no file at" in refusal(tmp_path / "absent.csv")
    assert "is empty" in refusal(tmp_path)
    assert "Give a path or an s3://" in refusal("ftp://127.0.0.1/rows.csv")


def test_a_type_that_changes_late_in_a_long_file_loses_nothing(tmp_path):
    frame = tables.read(saved(tmp_path, "code,dose\n" + "1,2\n" * 60_000 + "V57,2.5\n"))
    assert frame.iloc[-1].tolist() == ["V57", 2.5]


def test_real_files(real_data):
    leukaemia = tables.read(real_data / "aml_patients.csv")
    assert leukaemia["age"][:2].tolist() == [44.4, 35]
    stays = tables.read(real_data / "diabetes130.csv.gz", columns=["race", "A1Cresult"])
    assert (len(stays), stays["race"].isna().sum(), stays["A1Cresult"].isna().sum()) == (101_766, 2273, 0)


def test_rows_for_training_come_with_notes_on_what_they_no_longer_show(tmp_path):
    saved(tmp_path, "region,y\nEU,1\nNA,0\n,1\n", "1.csv")
    for name, content in (("2.txt", "region,y\nEU,1\n"), ("_3.csv", "region,y\nEU,1\n"), ("4.csv", "")):
        saved(tmp_path, content, name)
    frame, notes, *_ = tables.read_with_notes(tmp_path, groups=["Region"])
    assert len(frame) == 3
    for note, words in zip(notes, ("(.txt)", "starts with", "Empty files", "missing: 'NA'."), strict=True):
        assert words in note


def test_lists_and_records_are_read_as_text(tmp_path):
    pd.DataFrame({"codes": [[1, 2], None], "address": [{"town": "A"}, None]}).to_parquet(tmp_path / "rows.parquet")
    frame = tables.read(tmp_path / "rows.parquet")
    assert frame.iloc[0].tolist() == ["[1, 2]", "{'town': 'A'}"]
    assert frame.iloc[1].isna().all()


def test_an_empty_name_is_not_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(saved(tmp_path, CLEAN, "1.csv").parent)
    assert "name is empty" in refusal("")
