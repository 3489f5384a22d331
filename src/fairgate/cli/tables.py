"""A decision in the terminal: two short tables, the verdict in words, and what to do next."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.text import Text

from fairgate.auditing import summary
from fairgate.cli.common import out
from fairgate.gate import Decision, wording
from fairgate.records.slices import SliceSearch

if TYPE_CHECKING:
    from fairgate.api.results import Result

_COLOURS = {"pass": "green", "fail": "red", "inconclusive": "yellow"}
_GROUPS_SHOWN = 30


def print_decision(decision: Decision) -> None:
    titles, groups = summary.group_table(decision)
    print_table(titles, groups[:_GROUPS_SHOWN], words=1)
    if len(groups) > _GROUPS_SHOWN:
        say(f"and {len(groups) - _GROUPS_SHOWN} more, which --json lists")
    checks = [(summary.status(check), *wording.check_cells(check)) for check in wording.worst_checks(decision)]
    out.print()
    print_table(wording.CHECK_COLUMNS, checks, words=5)
    out.print()
    say(summary.outcomes(decision))
    for check in wording.worst_checks(decision):
        if check.strata and (check.strata.thin or check.strata.unmatched):
            say(f"Note: {wording.subject_of(check)}. {wording.behind_strata(check.strata)}")
        if check.bracket and check.value is not None:
            say(f"Note: {wording.subject_of(check)}. {wording.behind_bracket(check.bracket)}")
    told_in_steps = {check.reason for check in decision.open_checks if check.status == "fail"}
    for note in decision.notes:
        if note not in told_in_steps:
            say(f"Note: {note}")
    say(wording.verdict_sentence(decision), f"bold {_COLOURS[decision.verdict]}")
    for step in wording.next_steps(decision):
        say(f"- {step}")


def print_slices(search: SliceSearch) -> None:
    out.print()
    say(summary.slice_sentence(search))
    if search.found:
        print_table(summary.SLICE_COLUMNS, [summary.slice_row(found) for found in search.found], words=2)


def print_table(titles: Sequence[str], rows: Sequence[Sequence[str]], words: int) -> None:
    """The first `words` columns are text and the rest figures. No cell is cut short to fit a narrow terminal."""
    widths = [max(map(cell_len, column)) for column in zip(titles, *rows, strict=True)]
    for row in (titles, *rows):
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [cell + gaps[place] if place < words else gaps[place] + cell for place, cell in enumerate(row)]
        say("  ".join(cells).rstrip(), "bold" if row is titles else _COLOURS.get(row[0], ""))


def say(line: str, style: str = "") -> None:
    # A terminal that is not UTF-8 gets an escape for a letter that it cannot show.
    out.print(Text(line.encode(out.encoding, "backslashreplace").decode(out.encoding), style))


def print_standing(result: "Result") -> None:
    version_record, evaluation = result.record, result.record.evaluation
    name = f"{evaluation.model} version {evaluation.version}"
    if not version_record.live:
        out.print(f"\nNot promoted: {name} is registered, and is not live.", style="bold")
    elif version_record.obstacles:
        out.print(
            f"\n{name} is live, but its decision no longer holds. Run `fairgate rollback` or `withdraw`.",
            style="bold red",
        )
    elif any(alert.kind == "breach" and alert.lasts for alert in version_record.alerts):
        out.print(f"\n{name} is live, and in breach. See `fairgate alerts`.", style="bold red")
        return
    elif version_record.moves[-1].time < evaluation.time:
        out.print(f"\n{name} is live, as it was before this evaluation.", style="bold")
    else:
        out.print(f"\nPromoted: {name} is live.", style="bold green")
    if not version_record.obstacles:
        serve = "`fairgate serve` serves it, and `fairgate monitor` watches its logs."
        out.print(
            f"Next: {serve if version_record.live else f'`fairgate promote {evaluation.version}` makes it live.'}"
        )
    elif evaluation.decision.verdict != "fail":
        for obstacle in version_record.obstacles:
            out.print(f"- {obstacle}")
    elif evaluation.policy.is_regression or evaluation.policy.probable:
        pass  # nothing is trained here for these
    elif evaluation.training is None:
        say('For a fairer version of it, set estimator = "FILE.py:FUNCTION" under [search], and `fairgate run`.')
    elif evaluation.training.alternatives:
        say("`fairgate alternatives` compares what was tried.")
    out.print(f"Card: {result.card}")
