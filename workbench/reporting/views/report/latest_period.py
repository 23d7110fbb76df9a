"""The last test set of a time series split, which best represents future rows."""

from workbench.core.columns import DatetimeColumn
from workbench.core.errors import InputError
from workbench.core.options import format_value
from workbench.experiments.results.cv_results import CrossValidationResult
from workbench.experiments.results.run import Run
from workbench.model_selection.split_input import get_dataset_times


def select_latest_period(cv_result: CrossValidationResult) -> CrossValidationResult | None:
    """Return the fits that tested the last period, or None unless `cv_result` tested several periods."""
    splitter = cv_result.first_fit.split
    if not splitter.time or not splitter.selects_test_rows or len(cv_result.first_repeat_fits) < 2:
        return None
    last_fold = max(fit.fold for fit in cv_result.fits)
    return CrossValidationResult([fit for fit in cv_result.fits if fit.fold == last_fold])


def describe_period(run: Run, period: CrossValidationResult) -> str:
    """Return the time range and size of the test set of `period`, such as `year 2022 to 2023, 1,000 rows`."""
    row_indices = period.first_fit.evaluation.test_set.row_indices
    size_text = f"{len(row_indices):,} rows"
    try:
        dataset = run.load_dataset(period.first_fit)
    except InputError:  # the source is no longer available
        return size_text
    times = get_dataset_times(dataset)
    if times is None or dataset.times is None:
        return size_text
    endpoints = row_indices[[times[row_indices].argmin(), times[row_indices].argmax()]]
    if isinstance(dataset.times, DatetimeColumn):
        labels = dataset.times.take(endpoints).to_series().to_list()
    else:
        labels = [format_value(float(time)) for time in times[endpoints]]
    return f"{dataset.times.names[0]} {' to '.join(dict.fromkeys(labels))}, {size_text}"
