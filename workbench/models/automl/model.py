"""The `auto` model and its options."""

import time
from dataclasses import dataclass, replace
from typing import ClassVar

from workbench.core.errors import Cancelled
from workbench.core.estimator import InputRequirements, OutOfFoldScores, TrainingLog, TrainingSet
from workbench.core.options import option
from workbench.core.progress import Progress
from workbench.models.automl.ensemble import WeightedEnsemble
from workbench.models.automl.search import EnsembleSearch
from workbench.models.base import Model

_STORAGE_TIME_FRACTION = 0.03  # of the time budget, reserved for saving the fit


@dataclass(frozen=True, kw_only=True)
class AutoModel(Model):
    """AutoML: the best ensemble that can be found within a time budget."""

    name: ClassVar[str] = "auto"
    input_requirements: ClassVar[InputRequirements] = InputRequirements(ordinal=True, target_encoding=True)
    relative_fit_time: ClassVar[int | None] = None
    calibrate: str = "sigmoid"  # not an option, since blending already calibrates

    seconds: float = option(60.0, "The time budget for the whole run, in seconds.", at_least=1)
    reached: str | None = option(
        None, "The record of each search. A saved experiment replays it, to give the same numbers.", advanced=True
    )

    @property
    def time_budget(self) -> float:
        return self.seconds

    def fit(self, training_set: TrainingSet, progress: Progress) -> WeightedEnsemble:
        return self.fit_within_budget(training_set, progress, fit_name="", n_test_rows=0)[0]

    def fit_within_budget(
        self, training_set: TrainingSet, progress: Progress, fit_name: str, n_test_rows: int
    ) -> tuple[WeightedEnsemble, OutOfFoldScores]:
        record_by_fit_name = dict(entry.partition(":")[::2] for entry in (self.reached or "").split())
        search = EnsembleSearch(training_set, progress)
        remaining_seconds = progress.soft_deadline - time.monotonic() if progress.soft_deadline else self.seconds
        try:
            if fit_name in record_by_fit_name:
                record = search.replay(record_by_fit_name[fit_name])
            else:
                deadline = time.monotonic() + remaining_seconds * (1 - _STORAGE_TIME_FRACTION)
                search.run(deadline, n_test_rows + (WeightedEnsemble.max_train_eval_rows or 0))
                record = str(search.record)
            training_log = TrainingLog(search_record=f"{fit_name}:{record}", message=search.failure_message)
        except Cancelled:
            training_log = TrainingLog(status="cancelled", message="this is the best ensemble that had been found")
        ensemble, out_of_fold = search.build_ensemble()
        return replace(ensemble, training_log=training_log), out_of_fold
