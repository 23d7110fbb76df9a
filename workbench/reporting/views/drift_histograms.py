"""The bins in which the training and the new distribution of a column are displayed."""

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.experiments.inference.drift_distance import Histograms

_MIN_BIN_FRACTION = 0.09  # adjacent bins are merged until they have this fraction of the training values
_MIN_DISPLAYED_FRACTION = 1e-9
_SCHEMA = {"values": str, "training": float, "new": float}


def build_bin_frame(histograms: Histograms) -> pl.DataFrame:
    """Return the label and the two fractions of each nonempty bin of `histograms`, in the order of the values."""
    if histograms.kind == "category":
        rows = list(zip([*histograms.categories, "(other)"], histograms.training, histograms.new, strict=True))
    else:
        rows = [
            (_format_range(histograms, indices), histograms.training[indices].sum(), histograms.new[indices].sum())
            for indices in _group_bins(histograms.training)
        ]
    frame = pl.DataFrame(rows, _SCHEMA, orient="row")
    return frame.filter(pl.col("training") + pl.col("new") > _MIN_DISPLAYED_FRACTION)


def _group_bins(fractions: Array) -> list[list[int]]:
    """Return runs of adjacent indices into `fractions`. The two tails and each frequent value are alone."""
    last_index = len(fractions) - 1
    groups: list[list[int]] = [[0], []]
    for index in range(1, last_index):
        if groups[-1] and max(fractions[groups[-1]].sum(), fractions[index]) >= _MIN_BIN_FRACTION:
            groups.append([])
        groups[-1].append(index)
    return [*groups, [last_index]]


def _format_range(histograms: Histograms, indices: list[int]) -> str:
    """Return the range of the adjacent bins `indices`. Bin `2 * i + 1` is the value `histograms.edges[i]`."""
    first_index = indices[0]
    last_index = indices[-1]
    if first_index == 0:
        return f"< {_format_edge(histograms, 0)}"
    low = _format_edge(histograms, (first_index - 1) // 2)
    if last_index == 2 * len(histograms.edges):
        return f"> {low}"
    high = _format_edge(histograms, last_index // 2)
    if first_index == last_index and first_index % 2:
        return low
    return f"{'[' if first_index % 2 else '('}{low}, {high}{']' if last_index % 2 else ')'}"


def _format_edge(histograms: Histograms, edge_index: int) -> str:
    edge = histograms.edges[edge_index]
    if histograms.kind == "date":
        return str(np.datetime64(int(edge), "s")).replace("T", " ").removesuffix(" 00:00:00")
    return f"{edge:.6g}"
