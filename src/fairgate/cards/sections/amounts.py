"""A regression's results by group: its means and errors, and how its predictions and residuals are spread."""

from collections.abc import Sequence

from fairgate.cards import phrases
from fairgate.cards.card import Card
from fairgate.gate.decision import Band, GroupResult
from fairgate.gate.wording import full_title
from fairgate.pages import Block, Cell, Figure, Gallery, Heading, Table, Text, charts

AMOUNTS = {
    "mean_prediction": "Predicted",
    "mean_label": "Actual",
    "mean_residual": "Residual",
    "mean_absolute_error": "Typical error",
    "root_mean_squared_error": "RMSE",
}
KEY = (
    "Each figure is a mean. Residual: the actual less the predicted, so above 0 the model predicts too little. Typical "
    "error: the mean absolute error. RMSE: the root mean squared error, in which large errors count for more."
)
_MOST_CHARTED = 24


def spread(card: Card) -> list[Block]:
    decision = card.evaluation.decision
    groups = [group for group in decision.groups if group.bands][:_MOST_CHARTED]
    heading = Heading("How are its predictions spread, and where is it wrong?")
    if not groups:
        return [heading, Text("No group is large enough to show that.")]
    shares = [
        Figure(
            charts.columns(
                [(band.first, band.last + 1, band.share) for band in group.bands],
                len(decision.cut_points) + 1,
                top=max(band.share / (band.last + 1 - band.first) for each in groups for band in each.bands),
                description=f"The share of {_title(group)} in each band of predictions",
            ),
            _title(group),
        )
        for group in groups
    ]
    guide = (
        "The bands each hold about a tenth of everyone, from the lowest predictions to the highest. A group whose "
        "columns lean to one side of the dashed line gets lower, or higher, predictions than people in general."
    )
    blocks: list[Block] = [heading, Gallery(shares, guide)]
    for attribute in dict.fromkeys(group.attribute for group in groups):
        own = [group for group in groups if group.attribute == attribute]
        blocks += [*_residuals(attribute, own), _bands(attribute, own, decision.cut_points)]
    return blocks


def _title(group: GroupResult) -> str:
    return full_title(group.attribute, group.group)


def _residuals(attribute: str, groups: Sequence[GroupResult]) -> list[Block]:
    series = {
        phrases.group_name(group): [
            charts.Point(band.mean_prediction, band.residual.value, band.residual.low, band.residual.high)
            for band in group.bands
            if band.residual.value is not None
        ]
        for group in groups
    }
    if not any(series.values()):
        return []
    caption = f"Calibration by {attribute}: the mean residual in each band. On the dashed line it is zero."
    chart = charts.plot(series, x_title="Predicted", y_title="Residual", description=caption, joined=series, level=0)
    return [Gallery([Figure(chart, caption)])]


def _bands(attribute: str, groups: Sequence[GroupResult], cuts: Sequence[float]) -> Table:
    def reach(band: Band) -> str:
        low, high = (phrases.amount(cuts[at]) if 0 <= at < len(cuts) else None for at in (band.first - 1, band.last))
        return f"{low} to {high}" if low and high else f"over {low}" if low else f"up to {high}" if high else "any"

    rows: list[list[Cell]] = [
        [
            f"{phrases.group_name(group)}: {reach(band)}",
            phrases.percent(band.share),
            phrases.amount(band.mean_prediction),
            phrases.estimate(band.residual, phrases.amount),
        ]
        for group in groups
        for band in group.bands
    ]
    columns, note = ["Group and band", "Share of the group", "Predicted", "Residual"], "Rounded. Thin bands are joined."
    return Table(f"Bands of predictions, by {attribute}", columns, rows, figures=True, note=note, is_folded=True)
