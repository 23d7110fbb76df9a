"""The commands of the Threshold view: switching its mode, and adopting its operating point."""

import asyncio
from dataclasses import replace

from workbench.core.display import Note
from workbench.core.errors import InputError
from workbench.tui.base_app import Action, BaseApp
from workbench.tui.commands.run import run_experiment
from workbench.tui.view_model import ViewModel

_MODE_NAMES = ("threshold", "reject")
_POINT_KEYS = ("view.point", "view.threshold", "view.steps", "view.cost")
_POLL_SECONDS = 0.01


def get_rule_actions(view_model: ViewModel | None) -> dict[str, Action]:
    """Return the actions of the Threshold view by key, or an empty dict unless `view_model` shows it."""
    if not (view_model and _get_mode(view_model)):
        return {}
    actions = [ADOPT_ACTION, SWITCH_ACTION] if get_other_mode(view_model) else [ADOPT_ACTION]
    return {action.key: action for action in actions}


def get_other_mode(view_model: ViewModel) -> str | None:
    """Return the name of the Threshold view's other mode, if `view_model` shows that view and the mode applies."""
    mode = _get_mode(view_model)
    return next((name for name in _MODE_NAMES if mode and name != mode and name in view_model.views), None)


def _get_mode(view_model: ViewModel) -> str | None:
    if view_model.view and view_model.view.name in _MODE_NAMES and not view_model.state.detail_page:
        return view_model.view.name
    return None


def _switch_mode(app: BaseApp) -> None:
    if app.results.view_model and (other_mode := get_other_mode(app.results.view_model)):
        app.results.show_view(other_mode)


async def _adopt_point(app: BaseApp) -> None:
    """Set the experiment's `decision.` keys to the displayed operating point, and rerun it."""
    if not app.get_displayed_run().is_reproducible:
        raise InputError("these results cannot be rerun, so their decision rule cannot change")
    while app.results.is_busy:  # a preceding key may have moved the point
        await asyncio.sleep(_POLL_SECONDS)
    blocks = app.results.view_model.blocks if app.results.view_model else ()
    notes = [block for block in blocks if isinstance(block, Note) and block.adoptable_options]
    if not notes:
        raise InputError("there is no new point to adopt; + and - select one")
    for key, text in notes[0].adoptable_options.items():
        app.workspace.apply_edit(key, text)
    # The experiment's own `view.` keys would otherwise move the new run's view away from the adopted point.
    draft = app.workspace.draft
    base_values = {key: value for key, value in draft.base_experiment.values.items() if key not in _POINT_KEYS}
    app.workspace.draft = replace(draft, base_experiment=replace(draft.base_experiment, values=base_values))
    await run_experiment(app)


ADOPT_ACTION = Action("a", "Adopt the displayed point as the model's decision rule, and rerun", _adopt_point)
SWITCH_ACTION = Action("u", "Switch between a threshold and rejecting uncertain rows", _switch_mode)
RULE_ACTIONS = (ADOPT_ACTION, SWITCH_ACTION)
