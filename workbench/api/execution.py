"""The public `Execution`, which connects the runner to the views."""

from workbench.api.notebook import attach_html_renderer
from workbench.experiments.config.experiment import Experiment
from workbench.experiments.results.run import Run
from workbench.experiments.runner.runner import Runner
from workbench.experiments.storage.run_directory import RunDirectory
from workbench.reporting.dataset_summary import evaluate_dataset_checks
from workbench.reporting.experiment_validation import validate_experiment


class Execution(Runner):
    """One run of an experiment. One thread calls `run`; any other may call `snapshot` or `cancel`."""

    def __init__(
        self,
        experiment: Experiment | RunDirectory,
        jobs: int | None = None,
        *,
        fresh: bool = False,
        cluster: str | None = None,
    ) -> None:
        """Prepare to run `experiment`, or to resume a stored run. `fresh` disables the reuse of other runs' fits."""
        if isinstance(experiment, Experiment):
            experiment = validate_experiment(experiment)
        super().__init__(experiment, jobs, fresh=fresh, cluster=cluster, evaluate_checks=evaluate_dataset_checks)

    def snapshot(self) -> Run:
        """Return the run with the fits that have finished so far. A notebook displays it as HTML."""
        return attach_html_renderer(super().snapshot())
