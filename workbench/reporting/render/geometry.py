"""Axis scales, ticks, clipping and rasterization, so that only finite points inside the plot area are drawn."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from workbench.core.arrays import Array, safe_log
from workbench.core.display import Axis

_TOLERANCE = 1e-9


@dataclass(frozen=True)
class AxisScale:
    """A mapping from the values of an axis to the unit interval. On a log axis, `low` and `high` are exponents."""

    axis: Axis
    low: float
    high: float

    @classmethod
    def from_values(cls, axis: Axis, values: Array) -> AxisScale:
        """Return the scale that spans the limits of `axis`, or the finite `values` if it has none."""
        if axis.categories:
            return cls(axis, -0.5, len(axis.categories) - 0.5)
        values = _transform_values(axis, np.array(axis.limits) if axis.limits else values)
        values = values[np.isfinite(values)]
        if not len(values):
            return cls(axis, 0.0, 1.0)
        low = float(values.min())
        high = float(values.max())
        if high - low <= _TOLERANCE * abs(high):
            margin = abs(high) / 20 or 0.5
            return cls(axis, low - margin, high + margin)
        return cls(axis, low, high)

    def normalize(self, values: Array) -> Array:
        return (_transform_values(self.axis, values) - self.low) / (self.high - self.low)

    def denormalize(self, positions: Array) -> Array:
        values = self.low + positions * (self.high - self.low)
        return 10**values if self.axis.is_log_scale else values

    def compute_ticks(self, max_count: int) -> tuple[list[float], list[str]]:
        """Return the normalized positions and the labels of about `max_count` ticks at round values."""
        if self.axis.categories:
            stride = math.ceil(len(self.axis.categories) / (2 * max_count))
            values = np.arange(0, len(self.axis.categories), stride)
            labels = list(self.axis.categories[::stride])
        else:
            if self.axis.is_log_scale:
                values = self._compute_log_ticks(max_count)
            else:
                values = _compute_linear_ticks(self.low, self.high, max_count)
            if self.axis.has_integer_ticks:
                values = values[values % 1 == 0]
            labels = [_format_tick(float(value)) for value in values]
        return np.clip(self.normalize(values), 0, 1).tolist(), labels

    def _compute_log_ticks(self, max_count: int) -> Array:
        decade_count = self.high - self.low
        if decade_count < 1:
            return _compute_linear_ticks(10**self.low, 10**self.high, max_count)
        step = math.ceil(decade_count / max_count)
        exponents = np.arange(math.floor(self.low), math.ceil(self.high) + 1, step, dtype=float)
        mantissas = (1, 2, 5) if 3 * decade_count <= max_count else (1,)
        values = np.outer(10**exponents, mantissas).ravel()
        return np.asarray(values[is_in_unit_interval(self.normalize(values))])


def _transform_values(axis: Axis, values: Array) -> Array:
    values = np.asarray(values, float)
    return safe_log(np.maximum(values, 0)) / math.log(10) if axis.is_log_scale else values


def _compute_linear_ticks(low: float, high: float, max_count: int) -> Array:
    """Return the finest round ticks that number at most `max_count` + 1, but at least two, since one shows no scale."""
    magnitude = 10.0 ** math.floor(math.log10((high - low) / max_count))
    candidates = []
    for factor in (0.2, 0.5, 1, 2, 5, 10):
        step = magnitude * factor
        multiples = np.arange(math.ceil(low / step - _TOLERANCE), math.floor(high / step + _TOLERANCE) + 1)
        candidates.append(multiples * step)
    for fine_ticks, coarse_ticks in pairwise(candidates):
        if len(fine_ticks) <= max_count + 1 or len(coarse_ticks) < 2:
            return fine_ticks
    return candidates[-1]


def _format_tick(value: float) -> str:
    if abs(value) >= 1e6 or 0 < abs(value) < 1e-4:
        mantissa, exponent = f"{value:.5e}".split("e")
        return f"{mantissa.rstrip('0').rstrip('.')}e{int(exponent)}"
    return f"{value:.7g}"


def is_in_unit_interval(values: Array) -> Array:
    return np.asarray(np.abs(values - 0.5) <= 0.5 + _TOLERANCE)


def clip_points(points: Array) -> Array:
    """Return those of `points`, of shape (n_points, 2), that are inside the unit square."""
    return np.asarray(points[is_in_unit_interval(points).all(axis=1)].clip(0, 1))


def _drop_repeated_dots(points: Array, resolution: tuple[int, int]) -> Array:
    """Return `points` without those that fall on the same dot as their predecessor."""
    if not len(points):
        return points
    dots = np.round(np.clip(points, -1e6, 1e6) * np.subtract(resolution, 1))
    is_new_dot = (dots[1:] != dots[:-1]).any(axis=1)
    return np.asarray(points[np.append(True, is_new_dot)])


def rasterize_line(points: Array, resolution: tuple[int, int]) -> Array:
    """Return one point for each dot that the line through `points` covers in the unit square. A NaN breaks the line."""
    points = _drop_repeated_dots(points[~np.isinf(points).any(axis=1)], resolution)
    deltas = np.diff(points, axis=0)
    is_connected = np.isfinite(deltas).all(axis=1)
    starts = points[:-1][is_connected]
    deltas = deltas[is_connected]
    if not len(deltas):
        return clip_points(points)

    # Liang-Barsky clipping: the fractions of each segment at which it enters and leaves the square.
    with np.errstate(divide="ignore", invalid="ignore"):
        crossings = np.sort([(-_TOLERANCE - starts) / deltas, (1 + _TOLERANCE - starts) / deltas], axis=0)
    entries = crossings[0].max(axis=1).clip(0, 1)
    exits = crossings[1].min(axis=1).clip(0, 1)

    visible_lengths = np.abs(deltas * resolution).max(axis=1) * (exits - entries)
    sample_counts = np.where(exits > entries, np.ceil(visible_lengths) + 1, 0).astype(int)
    segments = np.repeat(np.arange(len(sample_counts)), sample_counts)
    first_samples = np.cumsum(sample_counts) - sample_counts
    visible_fractions = (np.arange(len(segments)) - first_samples[segments]) / (sample_counts - 1)[segments]
    fractions = entries[segments] + visible_fractions * (exits - entries)[segments]
    samples = starts[segments] + fractions[:, None] * deltas[segments]
    return _drop_repeated_dots(samples.clip(0, 1), resolution)
