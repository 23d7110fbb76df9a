"""Display blocks that explain the impurity decrease of one split."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.core.display import Axis, Block, Chart, Note, Series, Table
from workbench.metrics.impurity import IMPURITY_CRITERIA, compute_impurity, compute_impurity_decrease


def explain_split(left_counts: Array, right_counts: Array, classes: Sequence[str]) -> list[Block]:
    """Return the gain of a split under each impurity criterion, from the class counts of its two children.

    If the node has exactly two classes, also chart the impurity curves with the split's chords.
    """
    node_counts = np.array([left_counts + right_counts, left_counts, right_counts])
    impurities = np.array([compute_impurity(node_counts, criterion) for criterion in IMPURITY_CRITERIA])
    gains = [float(compute_impurity_decrease(left_counts, right_counts, criterion)) for criterion in IMPURITY_CRITERIA]
    frame = pl.DataFrame({
        "measure": IMPURITY_CRITERIA,
        "before": impurities[:, 0],
        "left": impurities[:, 1],
        "right": impurities[:, 2],
        "gain": gains,
    })  # fmt: skip
    table = Table("gain", frame, layout=frame.select("measure", "gain", "before", "left", "right"))
    node_sizes = node_counts.sum(axis=1)
    n_parent, n_left, n_right = node_sizes
    formula = Note(f"gain = before − {n_left:g}/{n_parent:g} · left − {n_right:g}/{n_parent:g} · right", "hint")
    present_classes = np.flatnonzero(node_counts[0])
    if len(present_classes) != 2:
        return [table, formula]

    fractions = np.linspace(0, 1, 101)
    child_fractions = node_counts[1:, present_classes[0]] / node_sizes[1:]
    distributions = np.column_stack([fractions, 1 - fractions])
    curves = {criterion: compute_impurity(distributions, criterion) for criterion in IMPURITY_CRITERIA}
    series = []
    for index, criterion in enumerate(IMPURITY_CRITERIA):
        series.append(Series(criterion, fractions, curves[criterion], color_index=index))
        series.append(Series("", child_fractions, impurities[index, 1:], "dashed", color_index=index))
    chart = Chart(
        series,
        Axis(f"fraction of {classes[present_classes[0]]}"),
        Axis("impurity"),
        lambda: Table("impurity", pl.DataFrame({"share": fractions, **curves})),
    )
    return [table, chart, formula, Note("A gain is the height of a curve above its dashed chord.", "hint")]
