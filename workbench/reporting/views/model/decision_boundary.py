"""The plot of decision regions over two columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.core.columns import CategoricalColumn, Column, NumericBlock
from workbench.core.dataset import Dataset
from workbench.core.display import Axis, Block, Chart, Note, Page, Series, Table
from workbench.core.errors import InputError, format_suggestion
from workbench.core.options import option
from workbench.core.pipeline import Pipeline
from workbench.core.target import Target, decode_labels
from workbench.core.task_type import SINGLE_LABEL_TASK_TYPES, TaskType
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.run import Run
from workbench.model_selection.split_input import build_split_input
from workbench.models.svm import FittedKernelSvm
from workbench.reporting.render.palette import HIGHLIGHT_COLOR_INDEX, OUTLINE_MARKER_OFFSET
from workbench.reporting.views.base import RunView
from workbench.reporting.views.metrics_table import collect_fit_metrics
from workbench.reporting.views.pages import build_fit_pages, prepend_fit_column

_GRID_WIDTH = 160
_GRID_HEIGHT = 80
_MAX_POINTS = 200
_MAX_COLUMNS = 200
_MAX_FEATURES = 10_000
_ERROR_LABELS = {"test_error": "test error", "train_error": "training"}


class _PlotDimension(NamedTuple):
    """One column as a dimension of the plot."""

    axis: Axis
    row_coordinates: Array
    grid_coordinates: Array  # evenly spaced


@dataclass(frozen=True, kw_only=True)
class DecisionBoundaryView(RunView):
    """The decision boundary over two columns, with the training rows and any support vectors."""

    name: ClassVar[str] = "regions"
    title: ClassVar[str] = "Regions"
    synonyms: ClassVar[tuple[str, ...]] = ("decision boundary", "decision regions", "scatter plot", "support vectors")
    section: ClassVar[str] = "Model"
    order: ClassVar[int] = 44
    task_types: ClassVar[frozenset[TaskType]] = SINGLE_LABEL_TASK_TYPES
    table_names: ClassVar[tuple[str, ...]] = ("regions",)
    is_opt_in: ClassVar[bool] = True

    across: str | None = option(None, "The column on the horizontal axis.", key="a")
    up: str | None = option(None, "The column on the vertical axis.", key="u")

    def supports_fit(self, fit: FitResult) -> bool:
        return len(_get_plottable_columns(fit)) >= 2

    def build_pages(self, run: Run) -> list[Page]:
        # Order by split, so that consecutive pages compare configs on the same rows.
        fits = sorted(self.select_fits(run), key=lambda fit: (fit.repeat, fit.fold))
        return build_fit_pages(fits, partial(self._build_blocks, run))

    def _build_blocks(self, run: Run, fit: FitResult) -> list[Block]:
        pipeline = fit.evaluation.pipeline
        dataset = run.load_dataset(fit)
        x_name, y_name = self._select_axis_columns(_get_plottable_columns(fit))
        subset_name, row_indices, class_codes = _select_rows(dataset, fit)
        columns = dataset.take_columns(row_indices)
        x_dimension = _build_dimension(columns, x_name, _GRID_WIDTH)
        y_dimension = _build_dimension(columns, y_name, _GRID_HEIGHT)
        mesh_x, mesh_y = np.meshgrid(x_dimension.grid_coordinates, y_dimension.grid_coordinates)
        grid_x = mesh_x.ravel()
        grid_y = mesh_y.ravel()
        grid_frame = pl.DataFrame({
            x_name: _convert_to_raw_values(x_dimension.axis, grid_x),
            y_name: _convert_to_raw_values(y_dimension.axis, grid_y),
        })  # fmt: skip
        grid_classes = _predict_partial_rows(pipeline, grid_frame)

        rng = np.random.default_rng(0)
        sample_indices = rng.permutation(len(row_indices))[:_MAX_POINTS]
        point_x = _jitter_categories(x_dimension, sample_indices, rng)
        point_y = _jitter_categories(y_dimension, sample_indices, rng)
        is_support = _find_support_vectors(pipeline, dataset, row_indices[sample_indices])
        series = []
        for class_index, class_name in enumerate(pipeline.classes):
            in_region = grid_classes == class_index
            series.append(Series("", grid_x[in_region], grid_y[in_region], "area", color_index=class_index))
            in_class = class_codes[sample_indices] == class_index
            mask = in_class & ~is_support
            series.append(Series(class_name, point_x[mask], point_y[mask], "points", color_index=class_index))
            if is_support.any():
                mask = in_class & is_support
                hollow_color = class_index + OUTLINE_MARKER_OFFSET
                series.append(
                    Series("support vector", point_x[mask], point_y[mask], "points", color_index=hollow_color)
                )
        boundary_x, boundary_y = _trace_boundary(
            x_dimension.grid_coordinates, y_dimension.grid_coordinates, grid_classes
        )
        if len(boundary_x):
            series.append(Series("boundary", boundary_x, boundary_y, "curve", color_index=HIGHLIGHT_COLOR_INDEX))

        def build_table() -> Table:
            class_names = decode_labels(pipeline.classes, grid_classes)
            frame = pl.DataFrame({"x": grid_frame[x_name], "y": grid_frame[y_name], "predicted": class_names})
            return Table("regions", prepend_fit_column(frame.unique(maintain_order=True), fit))

        caption = _build_caption(fit, subset_name, len(sample_indices), len(row_indices))
        return [Chart(series, x_dimension.axis, y_dimension.axis, build_table), Note(caption, "hint")]

    def _select_axis_columns(self, names: list[str]) -> tuple[str, str]:
        """Return the x and y columns: `across` and `up` if they are set, otherwise the first available of `names`."""
        for key, name in (("across", self.across), ("up", self.up)):
            if name and name not in names:
                raise InputError(
                    f"there is no column '{name}' to draw; {format_suggestion(name, names)}", f"view.{key}"
                )
        x_name = self.across or next(name for name in names if name != self.up)
        if x_name == self.up:
            raise InputError(f"both axes are '{x_name}'; choose two different columns", "view.up")
        return x_name, self.up or next(name for name in names if name != x_name)


def _get_plottable_columns(fit: FitResult) -> list[str]:
    """Return the names of the numeric and categorical inputs of `fit`, or none if there are too many to predict."""
    encoder = fit.evaluation.pipeline.encoder
    if len(encoder.features) > _MAX_FEATURES or len(encoder.inputs) > _MAX_COLUMNS:
        return []
    return [name for name, model_input in encoder.inputs.items() if model_input.kind in ("number", "category")]


def _select_rows(dataset: Dataset, fit: FitResult) -> tuple[str, Array, Array]:
    """Return the name, row indices and class codes of the training set of `fit`.

    A run stores only its test rows, so the split is regenerated. If it no longer matches, return the test set.
    """
    target = Target.from_labels(dataset.labels, fit.positive)
    splits = fit.split.generate_splits(build_split_input(dataset, target, fit.split), int(str(fit.params["seed"])))
    for split in splits:
        is_same_fold = (split.repeat, split.fold) == (fit.repeat, fit.fold)
        is_same_split = is_same_fold and np.array_equal(split.test, fit.evaluation.test_set.row_indices)
        if is_same_split and target.classes == fit.evaluation.target.classes:
            return "training", split.train, target.codes[split.train]
    return "test", fit.evaluation.test_set.row_indices, fit.evaluation.y_true


def _predict_partial_rows(pipeline: Pipeline, frame: pl.DataFrame) -> Array:
    """Return the predicted class of each row of `frame`. The pipeline imputes the inputs that `frame` lacks."""
    missing_names = [name for name in pipeline.encoder.inputs if name not in frame.columns]
    frame = frame.with_columns(pl.lit(None, pl.String).alias(name) for name in missing_names)
    X = pipeline.encoder.transform(pipeline.encoder.parse_input(frame))
    return pipeline.predict(pipeline.decision_function(X))


def _jitter_categories(dimension: _PlotDimension, indices: Array, rng: np.random.Generator) -> Array:
    """Return the coordinates of the rows at `indices`, with uniform jitter if `dimension` is categorical."""
    jitter = rng.uniform(-0.4, 0.4, len(indices))
    coordinates = dimension.row_coordinates[indices]
    return np.asarray(coordinates + jitter if dimension.axis.categories else coordinates)


def _find_support_vectors(pipeline: Pipeline, dataset: Dataset, row_indices: Array) -> Array:
    """Return a mask of the support vectors among `row_indices`; all false if some class has no hollow marker."""
    model = pipeline.model.uncalibrated_model
    if isinstance(model, FittedKernelSvm) and len(pipeline.classes) < OUTLINE_MARKER_OFFSET:
        return model.is_support_vector(pipeline.encoder.transform(dataset.take_columns(row_indices)))
    return np.zeros(len(row_indices), bool)


def _trace_boundary(x: Array, y: Array, grid_classes: Array) -> tuple[Array, Array]:
    """Return the coordinates of the grid cell edges between different classes, as NaN-separated line segments."""
    labels = grid_classes.reshape(len(y), len(x))
    y_indices, x_indices = np.nonzero(np.diff(labels, axis=1))
    vertical_edges = np.column_stack([x_indices, y_indices])[:, None] + [(0.5, -0.5), (0.5, 0.5), (np.nan, np.nan)]
    y_indices, x_indices = np.nonzero(np.diff(labels, axis=0))
    horizontal_edges = np.column_stack([x_indices, y_indices])[:, None] + [(-0.5, 0.5), (0.5, 0.5), (np.nan, np.nan)]
    x_offsets, y_offsets = np.concatenate([vertical_edges, horizontal_edges]).reshape(-1, 2).T
    return x[0] + x_offsets * (x[1] - x[0]), y[0] + y_offsets * (y[1] - y[0])


def _build_caption(fit: FitResult, subset_name: str, sample_count: int, row_count: int) -> str:
    values = collect_fit_metrics(fit)
    caption = f"{row_count:,} {subset_name} rows"
    if sample_count < row_count:
        caption = f"{sample_count} of {caption}"
    if "support_vectors" in values:
        caption += f", {values['support_vectors']:,} support vectors"
    errors = [f"{label} {values[name]:.1%}" for name, label in _ERROR_LABELS.items() if values[name] is not None]
    caption += f"; {', '.join(errors)}."
    if fit.evaluation.can_reject:
        caption += " The unshaded region is rejected, and the errors exclude it."
    if len(fit.evaluation.pipeline.encoder.inputs) > 2:
        caption += " Other columns are imputed, so a point's prediction may differ from its region's."
    return caption


def _build_dimension(columns: Sequence[Column], name: str, grid_size: int) -> _PlotDimension:
    """Return the plot dimension for the column `name` in `columns`, with `grid_size` grid coordinates."""
    column = next(column for column in columns if name in column.names)
    if isinstance(column, CategoricalColumn):
        coordinates = np.where(column.codes < 0, np.nan, column.codes)
        grid_coordinates = np.linspace(-0.499, len(column.categories) - 0.501, grid_size)
        return _PlotDimension(Axis(name, categories=column.categories), coordinates, grid_coordinates)
    assert isinstance(column, NumericBlock)
    values = column.values[:, column.names.index(name)]
    non_null_values = values[~np.isnan(values)]
    low, high = np.quantile(non_null_values, (0.002, 0.998)) if len(non_null_values) else (0, 0)
    padding = (high - low) / 20 or 0.5
    limits = (low - padding, high + padding)
    return _PlotDimension(Axis(name, limits=limits), values, np.linspace(*limits, grid_size))


def _convert_to_raw_values(axis: Axis, coordinates: Array) -> pl.Series:
    """Return the input strings that correspond to `coordinates` on `axis`."""
    if axis.categories:
        return pl.Series(axis.categories).gather(coordinates.round().astype(int))
    return pl.Series(coordinates).cast(pl.String)
