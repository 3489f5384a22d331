"""Sources in an S3-compatible store: a real server, started here on loopback."""

import gzip

import pandas as pd
import pytest

from fairgate import tables
from fairgate.errors import InputError
from fairgate.policy import Attribute
from tests.conftest import require_module
from tests.object_storage import bucket  # noqa: F401

pytestmark = pytest.mark.slow
ROWS = pd.DataFrame({"sex": ["F", "M", "F"], "y": [1, 0, 0]})


@pytest.fixture(scope="module")
def store(bucket):  # noqa: F811
    client = require_module("s3fs").S3FileSystem(skip_instance_cache=True)
    client.pipe(f"{bucket}/logs/site=north/1.parquet", ROWS.to_parquet())
    client.pipe(f"{bucket}/logs/site=south/2.csv.gz", gzip.compress(ROWS.to_csv(index=False).encode()))
    client.pipe(f"{bucket}/titled.csv", b"Report\n\n" + ROWS.to_csv(index=False).encode())
    return bucket


@pytest.mark.parametrize("path", ["titled.csv", "logs/site=north/1.parquet", "logs/site=south/*.gz"])
def test_one_object(store, path):
    pd.testing.assert_frame_equal(tables.read(f"{store}/{path}"), ROWS)


@pytest.mark.parametrize("path", ["logs", "logs/", "logs/*"])
def test_a_partitioned_prefix(store, path):
    evidence = tables.count(f"{store}/{path}", tables.Columns(label="y"), [Attribute(name="site")])
    assert (evidence.cells, evidence.rows.sum()) == ((("north",), ("south",)), 6)


@pytest.mark.parametrize("address", ["s3://fairgate/absent.csv", "s3://no-such-bucket/rows.csv"])
def test_a_missing_object_is_named(store, address):
    with pytest.raises(InputError, match=address):
        tables.read(address)
