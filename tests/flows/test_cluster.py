import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from fairgate import example
from fairgate.flows.cluster import SCHEDULER_VARIABLE
from tests.conftest import require_module
from tests.servers import free_port

pytestmark = pytest.mark.slow

LOOPBACK_ONLY = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    require_module("prefect_dask")
    folder, port = tmp_path_factory.mktemp("dask"), free_port()
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))

        def start(*arguments):
            program = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK_ONLY]
            process = stack.enter_context(subprocess.Popen(program, cwd=folder, stdout=log, stderr=log))
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", port)
        workers = [start("worker", address, "--no-nanny", "--nthreads", 1) for _ in range(2)]
        client = stack.enter_context(require_module("distributed").Client(address, timeout=180, set_as_default=False))
        client.wait_for_workers(2, timeout=180)
        yield SimpleNamespace(address=address, client=client, workers={worker.pid: worker for worker in workers})


@contextmanager
def on(cluster):
    def tasks_run():
        return cluster.client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)

    before = tasks_run()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(SCHEDULER_VARIABLE, cluster.address)
        yield
    assert tasks_run() - before >= 4, "the work did not go to the cluster"


@pytest.fixture
def twins(tmp_path, command):
    example.cohort(4000).to_csv(tmp_path / "cohort.csv", index=False)
    options = ["--label", "diagnosis", "--positive", example.DISEASE, "--group", "sex", "--subject", "patient_id"]
    assert command("init", tmp_path / "alone", "--data", tmp_path / "cohort.csv", *options).code == 0
    return tmp_path / "alone", shutil.copytree(tmp_path / "alone", tmp_path / "spread")


@pytest.mark.parametrize("arguments", [["audit"], ["monitor", "--time", "day"]])
def test_partitioned_files_give_the_same_result(cluster, command, tmp_path, arguments):
    rng = np.random.default_rng(0)
    for day in range(1, 9):
        sex, label = rng.choice(["F", "M"], 2000), rng.integers(0, 2, 2000)
        score = (0.4 * label + 0.6 * rng.random(2000) - 0.15 * (sex == "F")).clip(0, 1).round(3)
        rows = pd.DataFrame({"day": f"2030-01-0{day}", "sex": sex, "y": label, "p": (score >= 0.5).astype(int)})
        rows.to_parquet(tmp_path / f"{day}.parquet")
    arguments = [*arguments, tmp_path, "--label", "y", "--prediction", "p", "--group", "sex", "--json"]
    alone = command(*arguments)
    with on(cluster):
        assert command(*arguments) == alone
    assert alone.code == 3


def test_a_study_gives_the_same_result(cluster, command, twins):
    arguments = ["study", "composition", "--repeats", 3, "--learner", "logistic_regression", "--json", "--project"]
    alone = json.loads(command(*arguments, twins[0]).out)
    with on(cluster):
        spread = json.loads(command(*arguments, twins[1]).out)
    assert spread | {"page": ""} == alone | {"page": ""}


def test_a_run_outlives_a_worker_and_gives_the_same_result(cluster, command, twins):
    processes = cluster.client.run(os.getpid)

    def kill_a_busy_worker():
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            for address, tasks in cluster.client.processing().items():
                if any("apply" in str(task) for task in tasks):
                    return cluster.workers[processes[address]].kill()
            time.sleep(0.01)
        raise TimeoutError

    alone = json.loads(command("run", "--project", twins[0], "--json").out)
    with on(cluster), ThreadPoolExecutor(1) as pool:
        killing = pool.submit(kill_a_busy_worker)
        spread = json.loads(command("run", "--project", twins[1], "--json").out)
        killing.result()
    assert len(cluster.client.nthreads()) == 1
    places = dict.fromkeys(("card", "tracking_uri", "registry_uri"))
    assert spread | places == alone | places


def test_a_missing_extra_gives_the_install_command(command, monkeypatch):
    monkeypatch.setenv(SCHEDULER_VARIABLE, "tcp://127.0.0.1:1")
    monkeypatch.setitem(sys.modules, "prefect_dask", None)
    outcome = command("audit", "any.csv", "--label", "y", "--prediction", "p", "--group", "sex")
    assert outcome.code == 2 and 'pip install ".[dask]"' in outcome.err
