import signal
import subprocess
import sys
import time

import httpx
import pytest

from tests.monitoring.projects import overruled, write

PATIENCE_SECONDS = 400


@pytest.mark.slow
def test_a_scheduled_run_fires_on_a_server_that_the_command_starts(root, traffic, hook):
    write(root, overruled(traffic))
    (root / "flows/deployments.toml").write_text('[[deployment]]\nname = "often"\nflow = "monitor"\nevery = "10s"\n')
    arguments = [sys.executable, "-m", "fairgate", "schedule", "--project", root]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not list(root.glob("monitoring/*.prom")) and process.poll() is None and time.monotonic() < deadline:
                time.sleep(0.2)
        finally:
            process.send_signal(signal.SIGTERM)
            output, _ = process.communicate(timeout=PATIENCE_SECONDS)
    assert [message["alert"]["kind"] for message in hook.received][:1] == ["breach"], output
    assert process.returncode == 0
    assert not any(noise in output for noise in ("Traceback", "| INFO"))
    address = next(word for word in output.split() if word.startswith("http://127.0.0.1:"))
    with pytest.raises(httpx.ConnectError):
        httpx.get(f"{address.rstrip('.')}/health")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ('flow = "monitor"', "either `cron` or `every`"),
        ('flow = "nothing"\nevery = "1d"', "'monitor' or 'run'"),
        ('flow = "run"\nevery = "1mo"', "need `cron`"),
        ('flow = "run"\ncron = "at dawn"', "check its cron line"),
        ('flow = "run"\ncron = "0 6 * * *"\ntimezone = "Nowhere/Land"', "time zone"),
    ],
)
def test_a_bad_deployment_is_named_before_any_server_starts(root, command, settings, words):
    (root / "flows/deployments.toml").write_text(f'[[deployment]]\nname = "bad"\n{settings}\n')
    outcome = command("schedule", "--project", root)
    assert (outcome.code, words in outcome.err) == (2, True)
    assert not (root / ".fairgate/prefect").exists()
