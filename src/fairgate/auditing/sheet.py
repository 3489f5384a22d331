"""An audit as one long table."""

from typing import Any

from fairgate.gate.decision import Decision
from fairgate.records.slices import SliceSearch

_COLUMNS = "kind attribute group reference class metric value low high min max status rows remark within stratum"


def sheet_rows(decision: Decision, slices: SliceSearch | None) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = [{"kind": "verdict", "status": decision.verdict, "rows": decision.rows}]
    rows += [{**check, "kind": "check", "remark": check["reason"]} for check in _dumped(decision.checks)]
    rows += [
        {**c, **c["strata"]["crude"], "kind": "crude", "status": None} for c in _dumped(decision.checks) if c["strata"]
    ]
    for check in (check for check in _dumped(decision.checks) if check["bracket"]):
        bare = check | dict.fromkeys(("low", "high", "status"))
        rows += [bare | {"kind": estimator, "value": value} for estimator, value in check["bracket"].items()]
    rows += [{**comparison, "kind": "comparison"} for comparison in _dumped(decision.comparisons)]
    rows += [{"kind": "overall", "metric": name, **each.model_dump()} for name, each in decision.overall.items()]
    for group in _dumped(decision.groups):
        counts = {name: {"value": group[name]} for name in ("tp", "fn", "fp", "tn") if not decision.is_regression}
        about = {**group, "kind": "group", "remark": group["excluded"]}
        rows += [{**about, "metric": name, **figure} for name, figure in (counts | group["metrics"]).items()]
    for found in _dumped(slices.found if slices else ()):
        where = " and ".join(found["conditions"])
        rows.append({**found, "kind": "slice", "group": where, "metric": "error_rate", "value": found["error_rate"]})
    rows += [{"kind": "note", "remark": note} for note in decision.notes]
    return [{name: row.get(name) for name in _COLUMNS.split()} for row in rows]


def _dumped(records: tuple[Any, ...]) -> list[dict[str, Any]]:
    return [record.model_dump() for record in records]
