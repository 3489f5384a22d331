"""Finding the columns of each file, by its format."""

import codecs
from collections.abc import Sequence
from pathlib import PurePosixPath

import duckdb

from fairgate.errors import InputError
from fairgate.tables.columns import matching_columns
from fairgate.tables.io.csv_files import describe_csv, describe_sheet
from fairgate.tables.io.files import File
from fairgate.tables.io.parts import Part, damaged, pattern
from fairgate.tables.io.session import Session

_JSON_SAMPLE = 1000
_NOT_READ = {".dta": "Stata", ".sas7bdat": "SAS", ".xpt": "SAS", ".sav": "SPSS", ".feather": "Feather", ".rds": "R"}


def describe(session: Session, file: File, wanted: Sequence[str] | None) -> Part | None:
    """None for an empty file. `wanted` is None where every column is."""
    if program := _NOT_READ.get(PurePosixPath(file.address).suffix.lower()):
        raise InputError(f"{file.name} seems to be a {program} file, which is not read. Save it as CSV or Parquet.")
    if file.format == "excel":
        return describe_sheet(file, wanted or ())
    with file.open() as stream:
        start = stream.read(4)
    if not start:
        return None
    if file.format == "parquet" or start == b"PAR1":
        return _describe_parquet(session, file)
    if file.format == "json":
        return _describe_json(session, file, wanted, start.startswith(codecs.BOM_UTF8))
    return describe_csv(file)


def _describe_parquet(session: Session, file: File) -> Part:
    part = Part(file, "parquet", (), ())
    content = _content(file) if file.compression else None
    address = pattern(session.address(part.holding(content) if content else part))
    try:
        columns = session.connection.execute(f"DESCRIBE FROM read_parquet({address}, hive_partitioning = false)")
        names, types, *_ = zip(*columns.fetchall(), strict=True)
    except (duckdb.Error, UnicodeDecodeError) as error:
        raise damaged(part, error) from None
    # pandas stores its row numbers under such names.
    names = tuple("" if name.startswith("__index_level_") else name for name in names)
    return Part(file, "parquet", names, types, content=content)


def _describe_json(session: Session, file: File, wanted: Sequence[str] | None, marked: bool) -> Part | None:
    part = Part(file, "json", (), ())
    if marked or not part.is_native:
        part = part.holding(_content(file).removeprefix(codecs.BOM_UTF8))
    objects = f"read_json_objects({pattern(session.address(part))}, format = 'auto', {part.compression_option})"

    def keys(relation: str) -> tuple[str, ...]:
        places = (
            f"SELECT unnest(k) AS key, generate_subscripts(k, 1) AS place FROM (SELECT json_keys(json) k {relation})"
        )
        found = session.connection.execute(f"SELECT key FROM ({places}) GROUP BY key ORDER BY max(place), key")
        return tuple(key for (key,) in found.fetchall() if key)

    nested = "list_has_all(['OBJECT', 'ARRAY'], json_type(json, '$.*'))"
    whole_table = f"SELECT count(*) = 1 AND bool_and({nested}) FROM (FROM {objects} LIMIT 2)"
    try:
        if session.connection.execute(whole_table).fetchall() == [(True,)]:
            raise InputError(
                f"{file.name} holds one object for the whole table. JSON must hold one object for each row, "
                'as to_json(orient="records") writes it in pandas.'
            )
        names = () if wanted is None else keys(f"FROM (FROM {objects} LIMIT {_JSON_SAMPLE})")
        if wanted is None or not all(matching_columns(names, name) for name in wanted):
            names = keys(f"FROM {objects}")  # a key may first appear on the last line
    except (duckdb.Error, UnicodeDecodeError) as error:
        raise damaged(part, error) from None
    if not names and _content(file).strip(b" \t\r\n[]"):
        raise damaged(part)
    return Part(file, "json", names, ("VARCHAR",) * len(names), content=part.content) if names else None


def _content(file: File) -> bytes:
    with file.open() as stream:
        return stream.read()
