"""What the examples share: running the command, and writing a project with a few settings changed."""

import argparse
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import tomlkit

Tables = Mapping[str, Mapping[str, object]]


def parse_arguments(description: str | None, switch: str, meaning: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="your copy of the table")
    parser.add_argument("folder", type=Path, help="where to write the project")
    parser.add_argument(switch, action="store_true", help=meaning)
    arguments = parser.parse_args()
    if not arguments.data.is_file():
        parser.error(f"there is no file {arguments.data}")
    return arguments


def fairgate(*arguments: object) -> None:
    """A model that is blocked (exit code 3 or 4) is a result, so the example goes on."""
    words = [str(argument) for argument in arguments]
    print("\n$ fairgate", *words, flush=True)
    if (code := subprocess.call([sys.executable, "-m", "fairgate", *words])) not in (0, 3, 4):
        sys.exit(code)


def new_project(folder: Path, rows: pd.DataFrame, options: Sequence[str], settings: Tables, policy: Tables) -> None:
    with TemporaryDirectory() as scratch:
        rows.to_parquet(data := Path(scratch) / "people.parquet", index=False)
        fairgate("init", folder, "--data", data, *options)
    change_settings(folder, settings, policy)


def change_settings(folder: Path, settings: Tables, policy: Tables) -> None:
    for path, tables in ((folder / "fairgate.toml", settings), (folder / "governance/policy.toml", policy)):
        document = tomlkit.parse(path.read_text(encoding="utf-8"))
        for name, values in tables.items():
            document.setdefault(name, tomlkit.table()).update(values)
        path.write_text(tomlkit.dumps(document), encoding="utf-8")
