"""The documented Python interface.

>>> import workbench
>>> run = workbench.run(data="wine", model="logistic", sweep={"model.C": [0.1, 1]})
>>> workbench.table(run, "summary").height
2

Public names are imported on first access (PEP 562), so that `workbench --help` does not import NumPy,
`workbench predict` does not import every model and view, and only `Classifier` imports scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from workbench.api.classifier import Classifier
    from workbench.api.functions import *  # noqa: F403

__all__ = [  # noqa: F405
    "Classifier", "DriftError", "Execution", "Experiment", "Fit", "InputError", "Prediction", "Run", "Survey",
    "WorkbenchError",
    "audit", "calculate", "catalog", "check", "compare", "configure", "export", "from_toml", "history",
    "import_predictions", "load", "open_run", "predict", "recipes", "resume", "run", "survey", "table", "to_toml",
    "warnings",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    """Import and return the public attribute `name`."""
    if name not in __all__:
        raise AttributeError(f"module 'workbench' has no attribute '{name}'")
    module_name = "classifier" if name == "Classifier" else "functions"
    return getattr(import_module(f"{__name__}.{module_name}"), name)
