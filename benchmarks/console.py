"""Each page of the console over HTTP, on a large ledger that has just been written to, so that no card is cached."""

import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from benchmarks.harness import report
from benchmarks.ledger import fill
from fairgate.quiet import quiet_libraries
from fairgate.records.monitoring import Alert
from fairgate.registry.ledger.keys import Key
from tests.registry.world import Team, save_model
from tests.servers import listening

_ROUNDS = 3


def main(quick: bool = False) -> None:
    entries, models = (10_000, 20) if quick else (100_000, 200)
    with TemporaryDirectory() as scratch, quiet_libraries():
        folder = Path(scratch)
        os.environ["FAIRGATE_KEY"] = str(folder / "key.pem")
        team = Team.create(folder / "project")
        team.set_policy(tables=team.approvers(0, "reviewer"))
        team.gate(save_model(folder / "model", ["signal"]))
        fill(team, entries, models)
        live, judged = f"model={team.name}", f"model={team.name}&version=1"
        pages = {
            "all models": "",
            "the export": "models.csv",
            "what awaits": "awaiting",
            "a version": f"version?{live}",
            "a card": f"cards/{team.name}/v1000/card.html",
            "monitoring": f"monitoring?{live}",
            "what if": f"what-if?{judged}",
            "a form": f"form?{judged}&action=approve",
            "what is signed": f"review?{judged}&action=approve",
        }
        start = time.perf_counter()
        with listening(["-m", "fairgate", "console"], team.root) as url, httpx.Client(trust_env=False) as client:
            report(f"start, {models} models and {entries:,} entries", time.perf_counter() - start, "s")
            about = {"model": team.name, "version": "1"}
            client.post(f"{url}/open-what-if", json=about, headers={"origin": url}).raise_for_status()
            for title, path in pages.items():
                times = []
                for number in range(_ROUNDS):
                    alert = Alert(id=f"{title}-{number}", window="2031-01-02", kind="drift", message="A drift.")
                    team.sign(Key.open(), "alert", "1000", alert, alert.id)
                    times.append(client.get(f"{url}/{path}", timeout=60).raise_for_status().elapsed.total_seconds())
                report(f"{title}, the slowest of {_ROUNDS}", max(times), "s", at_most=0.5)
        del os.environ["FAIRGATE_KEY"]


if __name__ == "__main__":
    main()
