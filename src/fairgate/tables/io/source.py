"""From a source to a table that SQL can read."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from uuid import uuid4

from fairgate.errors import InputError
from fairgate.tables.columns import find_column, matching_columns
from fairgate.tables.io import engine
from fairgate.tables.io.files import Source, is_location, is_remote, list_files
from fairgate.tables.io.formats import describe
from fairgate.tables.io.joined import Joined, JoinedTable, refuse_repeats
from fairgate.tables.io.session import Session
from fairgate.tables.io.table import Table
from fairgate.tables.io.views import Files


class EmptyTableError(InputError):
    """Not even a header, as a log is just after it has been rotated."""


@contextmanager
def open_table(
    source: Source,
    columns: Sequence[str] | None = None,
    optional: Sequence[str] = (),
    *,
    beside: Table | None = None,
) -> Iterator[Table]:
    """Every file must have `columns`, or all the same ones if that is None. `optional` ones are NULL where absent.

    A table opened `beside` another shares its connection, so that one query can join them.
    """
    if isinstance(source, Joined):
        with _open_joined(source, columns, optional, beside) as table:
            yield table
        return
    in_files = isinstance(source, Files) or is_location(source)
    places = [part.file for part in source.parts] if isinstance(source, Files) else source
    with ExitStack() as stack:
        if beside:
            session, view = beside.session, f"rows_{uuid4().hex}"
        else:
            # An object store's client, with its credentials, is not left in the shared database.
            connection = engine.connect() if in_files and is_remote(places) else engine.borrow()
            session, view = stack.enter_context(closing(Session(connection))), "rows"
        if not in_files:
            yield Table(session, view, _show_frame(session, view, source, columns, optional), None, (), beside)
            return
        files, notes = (source, []) if isinstance(source, Files) else _survey(session, source, columns, optional)
        files.create_view(session, view)
        yield Table(session, view, files.types, files, notes, beside)


@contextmanager
def _open_joined(
    source: Joined, columns: Sequence[str] | None, optional: Sequence[str], beside: Table | None
) -> Iterator[Table]:
    named = [*(source.columns if columns is None else columns), *optional]
    apart = [
        name for name in named if matching_columns(source.columns, name) and not matching_columns([source.id], name)
    ]
    own = None if columns is None else [*(name for name in columns if name not in apart), source.id]
    with ExitStack() as stack:
        present = [name for name in apart if matching_columns(_names_of(source.rows), name)]
        others = [name for name in optional if name not in apart]
        rows = stack.enter_context(open_table(source.rows, own and [*own, *present], others, beside=beside))
        rows.column(source.id)
        names = _names_of(source.attributes)
        for name in (source.id, *(name for name in apart if name in (columns or ()) and name not in present)):
            find_column(names, name, "the table of attributes")
        held = [name for name in apart if matching_columns(names, name)]
        attributes = stack.enter_context(open_table(source.attributes, [source.id, *held], beside=rows))
        if not source.is_checked:
            refuse_repeats(attributes, source.id)
        yield JoinedTable(rows, attributes, source.id, [name for name in held if name not in present])


def _names_of(source: Source) -> list[str]:
    if is_location(source):
        with open_table(source) as table:
            return table.names
    from fairgate.tables.io.dataframes import column_names

    return column_names(source)


def _survey(
    session: Session, source: Source, columns: Sequence[str] | None, optional: Sequence[str]
) -> tuple[Files, list[str]]:
    files, notes = list_files(source)
    wanted = None if columns is None else [*columns, *optional]
    parts = tuple(part for file in files if (part := describe(session, file, wanted)))
    if not parts:
        raise EmptyTableError(f"{files[0].name} is empty{', and so are the other files' if len(files) > 1 else ''}.")
    if len(parts) < len(files):
        notes.append(f"Empty files were passed over: {len(files) - len(parts)}.")
    if columns is None:
        columns = list(parts[0].columns)
        for part in parts[1:]:
            columns += [name for name in part.columns if not matching_columns(columns, name)]
    for part in parts:
        part.require(columns)
    types = {}
    for name in dict.fromkeys([*columns, *optional]):
        kinds = {part.select(name, required=name not in optional)[1] for part in parts}
        known = [kind for kind in kinds if kind]
        types[name] = known[0] if len(known) == 1 else "VARCHAR"  # text loses nothing where files disagree
    return Files(parts, types), notes


def _show_frame(
    session: Session, view: str, source: Source, columns: Sequence[str] | None, optional: Sequence[str]
) -> dict[str, str]:
    from fairgate.tables.io.dataframes import for_duckdb, frame_columns

    found = frame_columns(source, columns, optional)
    if not found:
        raise InputError("The table has none of the columns that are needed.")
    names = list(dict.fromkeys([*found, *optional]))
    fields = [f"{view}_{place}" for place in range(len(names))]
    nulls = "".join(f", NULL::VARCHAR AS {field}" for field in fields[len(found) :])
    session.connection.register(f"{view}_frame", for_duckdb(dict(zip(fields, found.values(), strict=False))))
    relation = session.connection.sql(f"SELECT *{nulls} FROM {view}_frame")
    session.connection.execute(f"CREATE TEMP VIEW {view} AS SELECT *{nulls} FROM {view}_frame")
    return dict(zip(names, map(str, relation.types), strict=True))
