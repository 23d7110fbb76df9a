"""The note that tells whether the displayed operating point is the model's decision rule."""

from workbench.core.display import Note
from workbench.core.options import format_value
from workbench.experiments.results.run import Run


def build_adoption_note(run: Run, is_model_rule: bool, key: str, value: float | None) -> Note:
    """Return the note for the point that the experiment key `key` selects at `value`, which is None if none does."""
    if is_model_rule:
        return Note("This is the model's rule: predictions and model files use it.", "hint")
    status = "Predictions and model files do not use this point"
    if value is None or not run.is_reproducible:
        return Note(f"{status}.", "hint")
    value_text = format_value(value)
    return Note(
        f"{status}; press a to adopt it.",
        cli_text=f"{status}; a run with {key}={value_text} does.",
        adoptable_options={key: value_text},
    )
