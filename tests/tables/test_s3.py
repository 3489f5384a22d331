"""Sources in an S3-compatible store: a real server, started here on loopback."""

import gzip
from importlib.util import find_spec

import pandas as pd
import pytest

from fairgate import tables
from fairgate.errors import InputError
from fairgate.gate import Attribute
from tests.conftest import require

pytestmark = pytest.mark.slow
ROWS = pd.DataFrame({"sex": ["F", "M", "F"], "y": [1, 0, 0]})


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    require(find_spec("s3fs") and find_spec("moto"), "needs the 's3' and 'dev' extras")
    import s3fs
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    unused = str(tmp_path_factory.mktemp("aws") / "none")
    settings = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": unused,
        "AWS_SHARED_CREDENTIALS_FILE": unused,
    }
    try:
        with pytest.MonkeyPatch.context() as patch:
            for name in ("AWS_PROFILE", "AWS_ENDPOINT_URL_S3"):
                patch.delenv(name, raising=False)
            for name, value in settings.items():
                patch.setenv(name, value)
            client = s3fs.S3FileSystem(skip_instance_cache=True)
            client.mkdir("clinic")
            client.pipe("clinic/logs/site=north/1.parquet", ROWS.to_parquet())
            client.pipe("clinic/logs/site=south/2.csv.gz", gzip.compress(ROWS.to_csv(index=False).encode()))
            client.pipe("clinic/titled.csv", b"Report\n\n" + ROWS.to_csv(index=False).encode())
            yield "s3://clinic"
    finally:
        server.stop()


@pytest.mark.parametrize("path", ["titled.csv", "logs/site=north/1.parquet", "logs/site=south/*.gz"])
def test_one_object(store, path):
    pd.testing.assert_frame_equal(tables.read(f"{store}/{path}"), ROWS)


@pytest.mark.parametrize("path", ["logs", "logs/", "logs/*"])
def test_a_partitioned_prefix(store, path):
    evidence = tables.count(f"{store}/{path}", tables.Columns(label="y"), [Attribute(name="site")])
    assert (evidence.cells, evidence.rows.sum()) == ((("north",), ("south",)), 6)


@pytest.mark.parametrize("address", ["s3://clinic/absent.csv", "s3://no-such-bucket/rows.csv"])
def test_a_missing_object_is_named(store, address):
    with pytest.raises(InputError, match=address):
        tables.read(address)
