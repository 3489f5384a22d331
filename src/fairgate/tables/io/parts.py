"""One file of a table: its columns, and the SQL that reads it."""

import glob
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from fairgate.errors import InputError
from fairgate.tables.columns import find_column, matching_columns
from fairgate.tables.io.engine import identifier, literal
from fairgate.tables.io.files import File
from fairgate.tables.io.numbers import trimmed
from fairgate.values import tidy

_NATIVE_COMPRESSION = {None: "uncompressed", ".gz": "gzip", ".zst": "zstd"}
_EXPECTED = {"json": "JSON Lines in UTF-8, with one object on each line", "parquet": "Parquet", "csv": "CSV"}


@dataclass(frozen=True)
class Part:
    file: File
    format: str  # csv, parquet or json
    names: tuple[str, ...]
    types: tuple[str, ...]
    separator: str = ","
    header: int = 0  # rows above the header
    headless: bool = False  # the header may be a person's row, so no message shows it
    content: bytes | None = field(default=None, repr=False)  # read in the file's place

    @property
    def is_native(self) -> bool:
        return self.file.compression in _NATIVE_COMPRESSION

    @property
    def compression_option(self) -> str:
        return f"compression = '{_NATIVE_COMPRESSION[self.file.compression if self.content is None else None]}'"

    @property
    def columns(self) -> list[str]:
        """The named columns, and then those that only its folders give."""
        own = [name for name in map(tidy, self.names) if name]
        return own + [key for key, _ in self.file.partition if not matching_columns(own, key)]

    def holding(self, content: bytes) -> "Part":
        return replace(self, content=content)

    def require(self, wanted: Sequence[str]) -> None:
        """A first row that names none of the columns may be a person's, so no message shows it."""
        absent = [name for name in wanted if not matching_columns(self.columns, name)]
        if not absent or self.format == "parquet":
            return
        lack = f"There is no column {absent[0]!r} in {self.file.name}"
        if self.format == "csv" and len(self.names) == 1:
            raise InputError(
                f"{lack}, which reads as a single column. It needs a row of column names as its header, and commas, "
                "semicolons, tabs or bars as its separator."
            )
        if self.headless:
            raise InputError(f"{lack}, whose first row looks like data. The table needs a row of column names.")
        if len(absent) == len(wanted) > 1:
            raise InputError(f"{lack}, nor any other that was named. The table needs a row of column names.")

    def select(self, wanted: str, required: bool) -> tuple[str, str | None]:
        """A column's SQL and its type, which is None if the file may lack the column and does."""
        columns = self.columns
        if not (required or matching_columns(columns, wanted)):
            return "NULL", None
        name = find_column(columns, wanted, self.file.name)
        own = list(map(tidy, self.names))
        if name not in own:
            return literal(dict(self.file.partition)[name]), "VARCHAR"
        return f"f{own.index(name)}", self.types[own.index(name)]

    def scan(self, addresses: Sequence[str]) -> str:
        """SQL for the rows of files that are laid out like this one, in columns f0, f1 and so on."""
        files = f"[{', '.join(map(pattern, addresses))}], hive_partitioning = false"
        fields = [f"f{place}" for place in range(len(self.names))]
        if self.format == "parquet":
            return f"read_parquet({files}) AS file({', '.join(fields)})"
        names = fields if self.format == "csv" else self.names
        columns = ", ".join(f"{identifier(name)}: 'VARCHAR'" for name in names)
        options = f"{files}, {self.compression_option}, columns = {{{columns}}}"
        if self.format == "json":
            return f"read_json({options}, format = 'auto', records = true) AS file({', '.join(fields)})"
        dialect = f"""delim = {literal(self.separator)}, quote = '"', escape = '"', header = true"""
        # Empty rows are no one, nor is a header that comes again where files were joined end to end.
        whole_row = trimmed(f"replace(concat({', '.join(fields)}), ' ', '')")
        no_one = f"{whole_row} IN ('', {literal(''.join(self.names).replace(' ', ''))})"
        is_case = f"CASE WHEN f0 >= '!' AND f0 <> {literal(self.names[0])} THEN true ELSE NOT {no_one} END"
        return f"read_csv({options}, {dialect}, auto_detect = false, strict_mode = true) WHERE {is_case}"


def damaged(part: Part, error: Exception | None = None) -> InputError:
    """DuckDB's complaint, with only its line number kept."""
    line = re.search(r"in line (\d+)", str(error).partition("\n")[0])
    near = f" The fault is near line {line[1]}." if line else ""
    return InputError(f"{part.file.name} is damaged or cut short, or is not {_EXPECTED[part.format]}.{near}")


def pattern(address: str) -> str:
    """An address as SQL. DuckDB takes each for a glob."""
    return literal(glob.escape(address))
