"""The available models, and their compatibility with the data of an experiment."""

from workbench.core.progress import Progress
from workbench.experiments.config.config import Config, drop_model_params
from workbench.experiments.config.experiment import Experiment
from workbench.experiments.config.keys import ALL_MODELS
from workbench.experiments.runner.plan import build_plan
from workbench.models import get_model_registry


def get_model_summaries() -> dict[str, str]:
    """Return each model's summary by name: `auto` and `logistic` first, then the others from fastest to slowest."""
    summaries = dict.fromkeys(("auto", "logistic"), "")
    for model in sorted(get_model_registry().values(), key=lambda model: model.relative_fit_time or 0):
        summaries[model.name] = model.get_summary()
    summaries[ALL_MODELS] = "Every compatible model, ranked."
    return summaries


def find_incompatible_models(experiment: Experiment, progress: Progress) -> dict[str, str]:
    """Return the reason for each model that is incompatible with the first config of `experiment`."""
    params = drop_model_params(experiment.get_configs()[0].values)
    configs = [Config.resolve(params | {"model.name": name}) for name in get_model_registry() if name != "auto"]
    return dict(build_plan(configs, progress, skip_incompatible=True).skipped)
