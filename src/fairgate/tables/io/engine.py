"""DuckDB, set up to stay on this machine and off its disk, and the quoting that keeps users' text out of SQL."""

import os
from functools import cache

import duckdb

Connection = duckdb.DuckDBPyConnection
VERSION = duckdb.__version__  # its hashes may differ from one to the next


def connect() -> Connection:
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "enable_external_file_cache": False,  # each file is read once
            "pandas_analyze_sample": 0,  # Python objects are read as text, since a sample can miss a late change
            "python_enable_replacements": False,
            "temp_directory": "",  # spilling would leave people's rows in the working folder
        }
    )
    connection.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


def borrow() -> Connection:
    """A connection of one's own to a database that this process shares: opening one costs half a small audit."""
    connection = _shared(os.getpid()).cursor()
    connection.execute("SET enable_progress_bar = false")
    return connection


@cache
def _shared(_process: int) -> Connection:
    return connect()


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
