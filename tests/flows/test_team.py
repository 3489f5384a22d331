import re

import pytest

from tests.conftest import require_module, require_program
from tests.guides import run_page
from tests.monitoring.conftest import hook  # noqa: F401
from tests.object_storage import bucket  # noqa: F401
from tests.servers import free_port, postgres


@pytest.mark.slow
def test_the_deployment_guide_runs_as_written(tmp_path, bucket, hook):  # noqa: F811
    require_module("dvc_s3")
    for program in ("curl", "pg_dump", "pg_restore"):
        require_program(program)
    with postgres() as server:
        settings = {name: str(free_port()) for name in ("MLFLOW_PORT", "MODEL_PORT", "PREFECT_PORT")} | {
            "DATABASE": server.new_database(),
            "SPARE_DATABASE": server.new_database(),
            "BUCKET": bucket,
            "MLFLOW_AUTH_ADMIN_PASSWORD": "a password for this test",
            "PREFECT_HOME": str(tmp_path / "prefect"),
        }
        printed = run_page("docs/deployment.md", tmp_path, settings)

    assert "It has 0 of the 1 approvals" in printed
    assert re.findall(r"Version (\d) is live", printed) == ["1", "2", "1"]
    assert re.search(r'"predictions": \["Alzheimer\'s"\]', printed)
    assert any("breach" in message["text"].lower() for message in hook.received)
    assert "Now: version 1 of synthetic-memory-clinic is live" in printed
    assert "The ledger is intact" in printed

    assert require_module("s3fs").S3FileSystem(skip_instance_cache=True).glob(f"{bucket}/artifacts/**/MLmodel")
    local = {path.name for path in (tmp_path / "clinic/.fairgate").iterdir()}
    assert not local & {"mlflow.db", "ledger.db", "prefect"}
