"""The ledger and its keys, with no MLflow."""

import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy.exc import DBAPIError

from fairgate.errors import InputError, RefusedError
from fairgate.records.evaluation import Acknowledgement
from fairgate.registry.ledger import migrations
from fairgate.registry.ledger.chain import Entry, chain_faults
from fairgate.registry.ledger.keys import Key
from fairgate.registry.ledger.store import Ledger
from fairgate.registry.locations import GuardedUri, database_uri, without_password
from tests.conftest import require_program


def append(ledger, count=1):
    with ledger.writing(Key.open()) as writer:
        return [writer.append("acknowledgement", "m", "1", Acknowledgement(alert=f"a{n}")) for n in range(count)]


def tamper(file, *statements):
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.executescript("DROP TRIGGER IF EXISTS fairgate_no_update; DROP TRIGGER IF EXISTS fairgate_no_delete")
        for statement in statements:
            connection.execute(statement)


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def ledger(request, tmp_path):
    place = tmp_path / "ledger.db" if request.param == "sqlite" else request.getfixturevalue("database").new_database()
    return Ledger(database_uri(place), tmp_path / "head")


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    return append(Ledger(database_uri(tmp_path_factory.mktemp("chain") / "ledger.db")), 6)


def test_writers_side_by_side_leave_one_unbroken_chain(ledger):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: append(Ledger(ledger.uri), 2), range(6)))
    assert ledger.head().entries == 12
    assert list(chain_faults(ledger.scan())) == []


@pytest.mark.parametrize("statement", ["UPDATE fairgate_ledger SET model = 'x'", "DELETE FROM fairgate_ledger"])
def test_the_database_itself_refuses_changes(ledger, statement):
    append(ledger)
    with ledger.locked() as connection, pytest.raises(DBAPIError, match="append-only"):
        connection.exec_driver_sql(statement)


def test_a_block_that_fails_appends_nothing(ledger):
    with pytest.raises(ZeroDivisionError), ledger.writing(Key.open()) as writer:
        writer.append("acknowledgement", "m", "1", Acknowledgement(alert="a"))
        raise ZeroDivisionError
    assert ledger.head().entries == 0


def test_an_older_schema_is_migrated_and_a_newer_one_refused(ledger, monkeypatch):
    monkeypatch.setattr(migrations, "STEPS", migrations.STEPS[:1])
    first = append(ledger)
    monkeypatch.undo()
    second = append(ledger)
    with ledger.locked() as connection:
        assert migrations.schema_version(connection) == len(migrations.STEPS)
    assert list(ledger.scan()) == first + second
    monkeypatch.setattr(migrations, "STEPS", migrations.STEPS[:1])
    with pytest.raises(InputError, match="Upgrade fairgate"):
        Ledger(ledger.uri).head()


@given(place=st.integers(0, 5), field=st.sampled_from(Entry._fields))
def test_a_change_to_any_field_is_found(chain, place, field):
    value = getattr(chain[place], field)
    edited = chain[place]._replace(**{field: value + (1 if isinstance(value, int) else "0")})
    assert any(chain_faults([*chain[:place], edited, *chain[place + 1 :]]))


@given(order=st.lists(st.integers(0, 5), unique=True))
def test_only_the_chain_or_its_beginning_is_unbroken(chain, order):
    is_beginning = order == list(range(len(order)))
    assert any(chain_faults(chain[place] for place in order)) != is_beginning


def test_an_entry_signed_afresh_is_found_by_the_next_one(tmp_path):
    ledger = Ledger(database_uri(tmp_path / "ledger.db"))
    forged = append(ledger, 3)[1]._replace(content='{"alert":"other"}').signed(Key.open(tmp_path / "other.pem"))
    changes = ", ".join(f"{name} = '{value}'" for name, value in forged._asdict().items())
    tamper(tmp_path / "ledger.db", f"UPDATE fairgate_ledger SET {changes} WHERE number = 2")
    assert "Entry 3 does not follow" in next(chain_faults(ledger.scan()))
    with pytest.raises(RefusedError, match="altered"):
        ledger.entry(2)


def test_nothing_is_appended_to_a_ledger_whose_tail_was_cut(tmp_path):
    ledger = Ledger(database_uri(tmp_path / "ledger.db"), tmp_path / "head")
    append(ledger, 3)
    tamper(tmp_path / "ledger.db", "DELETE FROM fairgate_ledger WHERE number = 3")
    with pytest.raises(RefusedError, match="cut off"):
        append(ledger)


def test_reading_creates_nothing(tmp_path):
    assert Ledger(database_uri(tmp_path / "ledger.db")).find("policy") == []
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("folder", ["plain", "with space", "odd #?%41 é"])
def test_a_guarded_uri_survives_any_folder_name(tmp_path, folder):
    (tmp_path / folder).mkdir()
    guarded = GuardedUri(
        database_uri(tmp_path / folder / "mlflow.db"), database_uri(tmp_path / folder / "l.db"), "live"
    )
    assert GuardedUri.parse(str(guarded)) == guarded
    append(Ledger(guarded.ledger))
    assert (tmp_path / folder / "l.db").exists()


def test_no_password_is_shown():
    uri = database_uri("postgresql://team:hunter2@127.0.0.1/db?password=hunter2")
    assert "hunter2" not in f"{Ledger(uri)} {without_password(uri)} {GuardedUri('sqlite:////store.db', uri)}"


def test_a_key_is_private_and_lasts(tmp_path):
    path = tmp_path / "keys" / "key.pem"
    assert Key.open(path).public == Key.open(path).public
    assert [(place.stat().st_mode & 0o777) for place in (path, path.parent)] == [0o600, 0o700]
    path.chmod(0o640)
    with pytest.raises(InputError, match="chmod 600"):
        Key.open(path)


def test_a_key_stays_out_of_git(tmp_path, monkeypatch):
    subprocess.run([require_program("git"), "init", "--quiet", tmp_path], check=True)
    with pytest.raises(InputError, match="committed to git"):
        Key.open(tmp_path / "key.pem")
    assert not (tmp_path / "key.pem").exists()
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    Key.open()
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=tmp_path) == b""
