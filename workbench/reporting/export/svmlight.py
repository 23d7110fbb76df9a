"""Export of a dataset's features in svmlight format."""

import re
from functools import lru_cache, partial
from pathlib import Path

import polars as pl

from workbench.core.arrays import Matrix, to_csr
from workbench.core.progress import Progress
from workbench.core.target import Target
from workbench.datasets.catalog import catalog
from workbench.experiments.config.experiment import Experiment
from workbench.experiments.results.dataset_summary import DatasetSummary
from workbench.preprocessing.base import FitContext
from workbench.preprocessing.column_transformer import fit_column_transformer
from workbench.reporting.dataset_summary import summarize_experiment_data
from workbench.reporting.export.safe_write import FileWriters
from workbench.reporting.render.files import write_csv

_MAX_STEM_LENGTH = 100


def build_svmlight_files(experiment: Experiment, progress: Progress) -> tuple[DatasetSummary, FileWriters]:
    """Return the dataset's summary, and writers of a file for each topic and part and of the feature dictionary."""
    summary = summarize_experiment_data(experiment, progress)
    dataset = summary.dataset
    context = FitContext(progress=progress, target=summary.target.take(summary.train_indices))
    encoder, _ = fit_column_transformer(dataset.take_columns(summary.train_indices), summary.features, context)

    @lru_cache(maxsize=1)
    def format_part(part: str) -> pl.Series:
        return _format_rows(encoder.transform(dataset.take_columns(summary.subset_indices[part])))

    def write_part(topic: str, part: str, path: Path) -> None:
        progress.report_stage(f"writing {topic}")
        is_positive = dataset.labels.get_class_mask(topic)[summary.subset_indices[part]]
        labels = pl.Series(["-1", "+1"]).gather(is_positive.astype(int))
        lines = labels + format_part(part)
        lines.to_frame().write_csv(path, include_header=False, quote_style="never")

    prefix = "generated-" if summary.synthetic_name else ""
    topics = _select_topics(experiment, summary)
    files: FileWriters = {}
    for part in summary.subset_indices:
        for number, topic in enumerate(topics, 1):
            files[f"{prefix}{_build_file_stem(topic, number)}.{part}"] = partial(write_part, topic, part)
    dictionary = pl.DataFrame({"feature": encoder.features.names}).with_row_index("index", offset=1)
    files[f"{prefix}dictionary.csv"] = partial(write_csv, dictionary)
    return summary, files


def _build_file_stem(topic: str, number: int) -> str:
    """Return `topic` as a safe file name, followed by `number` if it had to change, so that names stay distinct."""
    stem = re.sub(r"[^\w+-]", "_", topic)[:_MAX_STEM_LENGTH]
    return stem if stem == topic else f"{stem}-{number}"


def _select_topics(experiment: Experiment, summary: DatasetSummary) -> list[str]:
    labels = summary.dataset.labels
    catalog_entry = catalog().get(summary.dataset.name)
    if not experiment.values.get("data.positive") and catalog_entry and catalog_entry.topics:
        return catalog_entry.topics
    if summary.target.positive_class:
        positive_classes = [
            Target.from_labels(labels, config.data.positive).classes[1] for config in experiment.get_configs()
        ]
        return list(dict.fromkeys(positive_classes))
    return list(labels.classes)


def _format_rows(features: Matrix) -> pl.Series:
    """Return each row of `features` as ` index:value index:value ...`, with increasing indices from 1."""
    matrix = to_csr(features).sorted_indices().tocoo()
    entries = pl.DataFrame({"row": matrix.row, "index": matrix.col + 1, "value": matrix.data})
    lines = entries.group_by("row").agg(line=pl.format(" {}:{}", "index", "value").str.join(""))
    return pl.repeat("", features.shape[0], eager=True).scatter(lines["row"], lines["line"])
