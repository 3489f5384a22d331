"""Evidence that accumulates over windows and may be looked at after every one.

A claim says that a weighted sum of rates is at least some floor. Each window's rows are a bet against it, with a
factor 1 + bet * (outcome - guess) for each row. Bets and guesses use earlier outcomes only, so while the claim holds
the payoff has a mean of at most 1, at any sample size. Each window also adds a stake to the capital, which makes the
capital a mixture Shiryaev-Roberts statistic. The expected number of times that it reaches 1 under a true claim is at
most the sum of the stakes.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fairgate.metrics.arrays import Flags, Floats

# How far past its floor a claim may have fallen, in standard deviations of one row.
_SHORTFALLS = 0.0125 * 2.0 ** np.arange(7)[:, None]
_MOST_LOST_ON_A_ROW = 0.9
_ROWS_REMEMBERED = 2000  # by the guesses, so that they follow a base rate that moves
_CELLS_AT_ONCE = 1_000_000
_LARGEST_LOG_PAYOFF = 100.0


class Series(NamedTuple):
    """A rate in each window."""

    hits: Floats
    rows: Floats


@dataclass(frozen=True, slots=True)
class NullHypothesis:
    """sum(weight * rate) >= floor, over rates of separate rows."""

    about: Any
    terms: tuple[tuple[float, Series], ...]
    floor: float
    opens: int = 0  # the first window in which it is watched
    stakes: Floats | None = None


@dataclass(frozen=True)
class Episode:
    """A stretch in which a claim was false, as positions of windows."""

    hypothesis: NullHypothesis
    since: int
    raised: int
    ended: int | None = None


def allocate_alpha(hypotheses: Sequence[NullHypothesis], budget: Floats) -> list[NullHypothesis]:
    """Share each window's false-alarm budget among the claims open by then, so a new group rewrites no history."""
    opened = np.bincount(
        np.array([hypothesis.opens for hypothesis in hypotheses], dtype=int), minlength=len(budget)
    ).cumsum()
    stakes = budget / np.maximum(opened[: len(budget)], 1)
    return [replace(hypothesis, stakes=stakes) for hypothesis in hypotheses]


def first_slot(rows: Floats) -> int:
    """The first window with any rows, or the number of windows if none has."""
    return int(np.argmax(rows > 0)) if rows.any() else len(rows)


def find_episodes(hypotheses: Sequence[NullHypothesis]) -> list[Episode]:
    """When each funded claim was shown false, and when it was shown true again."""
    doubtful = [hypothesis for hypothesis in hypotheses if _ever_short(hypothesis)]
    episodes: list[Episode] = []
    for size in sorted({len(hypothesis.terms) for hypothesis in doubtful}):
        alike = [hypothesis for hypothesis in doubtful if len(hypothesis.terms) == size]
        step = max(_CELLS_AT_ONCE // len(alike[0].terms[0][1].rows), 1)
        for start in range(0, len(alike), step):
            episodes += _episodes(alike[start : start + step])
    return sorted(episodes, key=lambda episode: episode.raised)


def gather(episodes: Sequence[Episode], alike: Callable[[list[Episode], Episode], bool]) -> list[list[Episode]]:
    """Episodes that tell of one event: each joins the first run that is still open and `alike`."""
    runs: list[list[Episode]] = []
    for episode in episodes:
        still_open = (run for run in runs if (end := end_of(run)) is None or end >= episode.raised)
        if run := next((run for run in still_open if alike(run, episode)), None):
            run.append(episode)
        else:
            runs.append([episode])
    return runs


def end_of(run: Sequence[Episode]) -> int | None:
    ends = [episode.ended for episode in run if episode.ended is not None]
    return max(ends) if len(ends) == len(run) else None


def _ever_short(hypothesis: NullHypothesis) -> bool:
    """No bet can win if every window holds the claim, which spares most of the work on large windows."""
    total: Floats | float = 0.0
    for weight, (hits, rows) in hypothesis.terms:
        if not rows.all():
            return all(series.rows.any() for _, series in hypothesis.terms)
        total = total + weight * hits / rows
    return bool(np.min(total) < hypothesis.floor)


def _episodes(hypotheses: Sequence[NullHypothesis]) -> list[Episode]:
    found: list[Episode] = []
    current: dict[int, int] = {}
    for index, since, window in _turns(hypotheses):
        if index in current:
            position = current.pop(index)
            found[position] = replace(found[position], ended=window)
        else:
            current[index] = len(found)
            found.append(Episode(hypotheses[index], since, window))
    return found


def _turns(hypotheses: Sequence[NullHypothesis]) -> Iterator[tuple[int, int, int]]:
    """(claim, likely start, window) at each alarm. After one, the bets turn round and look for the recovery."""
    # Axes: window, term, claim.
    all_hits = np.array(
        [[series.hits for _, series in hypothesis.terms] for hypothesis in hypotheses], dtype=float
    ).T.copy()
    all_rows = np.array(
        [[series.rows for _, series in hypothesis.terms] for hypothesis in hypotheses], dtype=float
    ).T.copy()
    weights = np.array([[weight for weight, _ in hypothesis.terms] for hypothesis in hypotheses], dtype=float).T.copy()
    floors = np.array([hypothesis.floor for hypothesis in hypotheses], dtype=float)
    stakes = np.array([hypothesis.stakes for hypothesis in hypotheses], dtype=float).T / len(_SHORTFALLS)
    stakes *= np.arange(len(stakes))[:, None] >= np.array([hypothesis.opens for hypothesis in hypotheses])

    hits, rows, past_hits, past_rows = np.zeros((4, *weights.shape))
    capital, best_stake = np.zeros((2, len(_SHORTFALLS), len(hypotheses)))
    best_start = np.zeros(capital.shape, dtype=int)
    for window, stake in enumerate(stakes):
        capital += stake
        best_start[best_stake < stake] = window
        np.maximum(best_stake, stake, out=best_stake)
        # A rate's newest rows wait until the claim's other rates have some. Older ones are let go: pooling them
        # would compare different times, and a base rate that moves would look like a gap.
        fresh = all_rows[window] > 0
        np.copyto(hits, all_hits[window], where=fresh)
        np.copyto(rows, all_rows[window], where=fresh)
        ready = rows.all(axis=0)
        if not ready.any():
            continue
        guess = (past_hits + 0.5) / (past_rows + 1)
        payoff = _payoff(hits, np.where(ready, rows, 1), guess, weights, floors, ready)
        capital *= payoff
        best_stake *= payoff

        past_hits += hits * ready
        past_rows += rows * ready
        kept = _ROWS_REMEMBERED / np.maximum(past_rows, _ROWS_REMEMBERED)
        past_hits *= kept
        past_rows *= kept
        hits *= ~ready
        rows *= ~ready
        for index in np.flatnonzero(capital.sum(axis=0) >= 1):
            yield int(index), int(best_start[capital[:, index].argmax(), index]), window
            capital[:, index] = best_stake[:, index] = 0
            weights[:, index] *= -1
            floors[index] *= -1


def _payoff(hits: Floats, rows: Floats, guess: Floats, weights: Floats, floors: Floats, ready: Flags) -> Floats:
    """One window's payoff for each shortfall and claim."""
    spread = weights**2 * guess * (1 - guess)
    slope = -weights / rows
    worst_loss = np.maximum(slope * guess, slope * (guess - 1)).max(axis=0)
    size = _SHORTFALLS * (np.sqrt(spread.sum(axis=0)) / (spread / rows).sum(axis=0))
    size = np.minimum(size, _MOST_LOST_ON_A_ROW / worst_loss) * ready
    # As log(1 + x) <= x, the rows' factors have a mean of at most exp(size * (guessed sum - true sum)).
    log_payoff = size * (floors - (weights * guess).sum(axis=0))
    for term in range(len(weights)):
        bet = size * slope[term]
        log_payoff += hits[term] * np.log1p(bet * (1 - guess[term]))
        log_payoff += (rows[term] - hits[term]) * np.log1p(-bet * guess[term])
    payoff: Floats = np.exp(np.minimum(log_payoff, _LARGEST_LOG_PAYOFF))
    return payoff
