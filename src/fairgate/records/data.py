"""Which data was used, and what its checks found."""

from fairgate.schema import Record


class ExpectationResult(Record):
    suite: str
    expectation: str
    column: str | None = None
    passed: bool
    unexpected_rows: int | None = None


class DataVersion(Record):
    name: str  # the file's name, without the folders of this machine
    sha256: str  # of the bytes read
    rows: int
    dvc_hash: str | None = None
    revision: str | None = None
    synthetic: bool = False
    training_rows: int | None = None
    seed: int | None = None
    split: str | None = None  # where the latest rows were held out, the digest of the data and of how it was cut
    validation: tuple[ExpectationResult, ...] = ()
    notes: tuple[str, ...] = ()  # on files and rows that were left out, and on markers taken as missing
