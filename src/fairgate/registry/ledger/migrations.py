"""The ledger's table, and the steps that bring a database of any age up to date."""

from collections.abc import Callable

from sqlalchemy import Connection, column, inspect, table

from fairgate.errors import InputError
from fairgate.registry.ledger.chain import Entry

ENTRIES = table("fairgate_ledger", *map(column, Entry._fields))
_VERSIONS = "fairgate_ledger_schema"


def _create_table(dialect: str) -> list[str]:
    texts = "previous time kind model version subject key digest hash signature content"
    columns = ", ".join(f"{name} TEXT NOT NULL" for name in texts.split())
    return [
        f"CREATE TABLE {_VERSIONS} (version INTEGER PRIMARY KEY)",
        f"CREATE TABLE fairgate_ledger (format INTEGER NOT NULL, number INTEGER PRIMARY KEY, {columns})",
        "CREATE INDEX fairgate_by_model ON fairgate_ledger (kind, model, number)",
        "CREATE INDEX fairgate_by_version ON fairgate_ledger (kind, model, version, number)",
        "CREATE INDEX fairgate_by_subject ON fairgate_ledger (kind, subject, number)",
    ]


def _forbid_changes(dialect: str) -> list[str]:
    if dialect == "sqlite":
        return [
            f"CREATE TRIGGER fairgate_no_{change} BEFORE {change} ON fairgate_ledger "
            "BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END"
            for change in ("update", "delete")
        ]
    return [
        "CREATE OR REPLACE FUNCTION fairgate_refuse() RETURNS trigger LANGUAGE plpgsql "
        "AS $$ BEGIN RAISE EXCEPTION 'the ledger is append-only'; END $$",
        "CREATE TRIGGER fairgate_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON fairgate_ledger "
        "FOR EACH STATEMENT EXECUTE FUNCTION fairgate_refuse()",
    ]


# Add steps at the end. None may rewrite an entry: its signature would no longer hold.
STEPS: tuple[Callable[[str], list[str]], ...] = (_create_table, _forbid_changes)


def schema_version(connection: Connection) -> int:
    if not inspect(connection).has_table(_VERSIONS):
        return 0
    version: int = connection.exec_driver_sql(f"SELECT max(version) FROM {_VERSIONS}").scalar_one()
    if version > len(STEPS):
        raise InputError(f"The ledger has schema {version}, and this fairgate knows {len(STEPS)}. Upgrade fairgate.")
    return version


def migrate(connection: Connection) -> None:
    """Each step is one transaction. The caller holds the ledger's lock."""
    for done in range(schema_version(connection), len(STEPS)):
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN")  # its driver starts none for changes of schema
        for statement in STEPS[done](connection.dialect.name):
            connection.exec_driver_sql(statement)
        connection.exec_driver_sql(f"INSERT INTO {_VERSIONS} VALUES ({done + 1})")
        connection.commit()
