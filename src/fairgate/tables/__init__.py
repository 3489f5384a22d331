"""The one reader: files and frames to clean rows, groups, classes and counts."""

from typing import TYPE_CHECKING

from fairgate.lazy import lazy_names

if TYPE_CHECKING:
    from fairgate.tables.counting import count
    from fairgate.tables.export import write_spreadsheet
    from fairgate.tables.frames import (
        as_text,
        codes_among,
        encode_labels,
        first_of_each,
        group_frame,
        in_one_spelling,
        pin_groups,
        read,
        read_with_notes,
        subject_names,
    )
    from fairgate.tables.groups import group_names
    from fairgate.tables.labels import Observed, find_classes
    from fairgate.tables.locations import File, Source, is_location, list_files
    from fairgate.tables.names import find_column, matching_columns
    from fairgate.tables.opening import EmptyTableError, open_table
    from fairgate.tables.people import one_row_each, people_in
    from fairgate.tables.redundancy import determines, recodings
    from fairgate.tables.scan import Columns
    from fairgate.tables.table import Table
    from fairgate.tables.values import joined_spellings

__all__ = [
    "Columns",
    "EmptyTableError",
    "File",
    "Observed",
    "Source",
    "Table",
    "as_text",
    "codes_among",
    "count",
    "determines",
    "encode_labels",
    "find_classes",
    "find_column",
    "first_of_each",
    "group_frame",
    "group_names",
    "in_one_spelling",
    "is_location",
    "joined_spellings",
    "list_files",
    "matching_columns",
    "one_row_each",
    "open_table",
    "people_in",
    "pin_groups",
    "read",
    "read_with_notes",
    "recodings",
    "subject_names",
    "write_spreadsheet",
]

_HOMES = {
    "counting": ("count",),
    "export": ("write_spreadsheet",),
    "frames": (
        "as_text",
        "codes_among",
        "encode_labels",
        "first_of_each",
        "group_frame",
        "in_one_spelling",
        "pin_groups",
        "read",
        "read_with_notes",
        "subject_names",
    ),
    "groups": ("group_names",),
    "labels": ("Observed", "find_classes"),
    "locations": ("File", "Source", "is_location", "list_files"),
    "names": ("find_column", "matching_columns"),
    "opening": ("EmptyTableError", "open_table"),
    "people": ("one_row_each", "people_in"),
    "redundancy": ("determines", "recodings"),
    "scan": ("Columns",),
    "table": ("Table",),
    "values": ("joined_spellings",),
}
__getattr__ = lazy_names(__name__, {name: home for home, names in _HOMES.items() for name in names})
