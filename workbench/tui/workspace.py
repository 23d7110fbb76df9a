"""The app's state apart from its widgets: the selected item, the form's draft and the runs."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from workbench import api
from workbench.core.display import Block, Note, Page
from workbench.core.errors import InputError
from workbench.core.progress import Progress
from workbench.datasets.catalog import CatalogEntry
from workbench.experiments.config.toml_io import get_recipe_paths
from workbench.experiments.storage.run_directory import RunDirectory
from workbench.reporting.course.calculators import get_calculator_registry
from workbench.tui.catalog_items import build_recipe_items, find_missing_original, iter_dataset_items
from workbench.tui.form_state import CalculatorDraft, ExperimentDraft, FormField
from workbench.tui.label_review import ReviewSession
from workbench.tui.run_list import RunHandle, RunList
from workbench.tui.view_model import DatasetMetadata, DataSource
from workbench.tui.widgets.browser import BrowserItem


class Workspace:
    """The current selection, and the drafts of all items that have been edited."""

    def __init__(self) -> None:
        self.current_item = BrowserItem("", "", "")
        self.current_run: RunHandle | None = None
        self.draft = ExperimentDraft(api.Experiment())
        self.calculator_draft: CalculatorDraft | None = None
        self.validation_error: InputError | None = None  # raised by the last run before its first fit
        self.run_list = RunList()
        self.should_keep_view = False  # whether the current selection has the same views as the previous one
        self.data_paths: list[str] = []
        self.prompted_dataset_titles: set[str] = set()  # datasets whose target column has been prompted for
        self.review_session: ReviewSession | None = None
        self.resumed_review_paths: set[Path] = set()  # corrections files that `resume_review` has handled
        self._experiment_paths: list[str] = []
        self._drafts: dict[tuple[str, str], ExperimentDraft] = {}  # by list name and item key
        self._calculator_drafts = {
            name: CalculatorDraft(calculator_class) for name, calculator_class in get_calculator_registry().items()
        }

    def get_first_dataset_key(self) -> str:
        return next(iter_dataset_items([])).key

    def add_source(self, source: str) -> tuple[str, str]:
        """Add the catalog name, recipe or path `source` to its list, and return `(list_name, item_key)`."""
        if source in api.catalog():
            return "Data", source
        if source in get_recipe_paths():
            return "Recipes", source
        if source.lower().endswith(".toml"):
            path = str(Path(source).expanduser().resolve())
            self._drafts["Recipes", path] = ExperimentDraft(api.configure(source))
            self._experiment_paths = list(dict.fromkeys([path, *self._experiment_paths]))
            return "Recipes", path
        experiment = api.configure(data=source)
        experiment.get_configs()  # raises InputError if there is no such source
        path = experiment.sources[0]
        self.data_paths = list(dict.fromkeys([path, *self.data_paths]))
        return "Data", path

    def build_items(self, list_name: str, filter_text: str = "") -> list[BrowserItem]:
        """Return the items of the list `list_name` that contain every word of `filter_text`."""
        if list_name == "Recipes":
            file_items = [BrowserItem(list_name, path, Path(path).name) for path in self._experiment_paths]
            items = file_items + build_recipe_items()
        elif list_name == "Calc":
            items = [BrowserItem(list_name, name, name) for name in self._calculator_drafts]
        elif list_name == "Runs":
            items = self.run_list.build_items()
        else:
            file_items = [BrowserItem(list_name, path, Path(path).name, description=path) for path in self.data_paths]
            items = list(iter_dataset_items(file_items))
        return [item for item in items if item.matches_filter(filter_text)]

    def select_item(self, item: BrowserItem | None) -> None:
        """Make `item` the current item, and load its run or draft."""
        if item is None:
            return
        is_same_list = item.list_name == self.current_item.list_name
        self.should_keep_view = is_same_list and (item.list_name == "Runs" or not self.current_run)
        self.current_run = self.run_list.get_run(item.key) if item.list_name == "Runs" else None
        self.calculator_draft = self._calculator_drafts[item.key] if item.list_name == "Calc" else None
        if not self.calculator_draft:
            draft = self._get_draft(item.list_name, item.key)
            if is_same_list and item.list_name == "Data":  # the model's edits carry over to the next dataset
                data_edits = {key: text for key, text in draft.edits.items() if not key.startswith("model.")}
                model_edits = {key: text for key, text in self.draft.edits.items() if key.startswith("model.")}
                draft = replace(draft, edits=data_edits | model_edits)
            self.draft = draft
        self.current_item = item
        self.validation_error = None

    def restore_edits(self, list_name: str, item_key: str, edits: Mapping[str, str]) -> None:
        self._drafts[list_name, item_key] = replace(self._get_draft(list_name, item_key), edits=edits)

    def apply_edit(self, key: str, text: str) -> None:
        """Set `key` to `text` in the current draft. Blank `text` resets the key."""
        if self.calculator_draft:
            self.calculator_draft = self.calculator_draft.with_edit(key, text)
            self._calculator_drafts[self.current_item.key] = self.calculator_draft
            return
        self.draft = self.draft.with_edit(key, text)
        self._drafts[self.current_item.list_name, self.current_item.key] = self.draft
        self.validation_error = None
        self.should_keep_view = True

    def build_fields(self, metadata: DatasetMetadata) -> list[FormField]:
        if self.calculator_draft:
            return self.calculator_draft.build_fields()
        return self.draft.build_fields(metadata.has_text, metadata.resolved_values)

    @property
    def is_run_outdated(self) -> bool:
        """Whether the form's experiment differs from that of the displayed run."""
        return self.current_run is not None and self._get_run_experiment() != self.draft.experiment

    def find_missing_dataset(self) -> CatalogEntry | None:
        """Return a catalog dataset that the draft uses and that is not available."""
        if self.calculator_draft:
            return None
        entries = (api.catalog().get(source) for source in self.draft.experiment.sources)
        return next((entry for entry in entries if entry and not entry.is_available), None)

    def find_downloadable_dataset(self) -> CatalogEntry | None:
        """Return a missing dataset that the draft uses, or else one for which it uses a substitute."""
        if self.calculator_draft:
            return None
        originals = map(find_missing_original, self.draft.experiment.sources)
        return self.find_missing_dataset() or next(filter(None, originals), None)

    def start_execution(self, execution: api.Execution) -> None:
        """Make `execution` the current run. The view is kept if it sweeps the same keys as the previous run."""
        experiment = execution.experiment
        self.should_keep_view = (
            self.current_run is not None
            and self._get_run_experiment().swept_keys == experiment.swept_keys
            and not experiment.has_all_models
        )
        self.current_run = execution
        self.validation_error = None
        self.run_list.add_execution(execution)

    def discard_execution(self, execution: api.Execution, validation_error: InputError) -> None:
        """Remove `execution`, which raised `validation_error` before its first fit."""
        self.run_list.remove_run(execution.id)
        if self.current_run is execution:
            self.current_run = None
            self.validation_error = validation_error
            self.should_keep_view = False

    def build_source_loader(self) -> Callable[[Progress], DataSource]:
        """Return a function that loads the current selection for the Results pane, on a worker thread."""
        run = self.current_run
        experiment = self.draft.experiment
        missing_dataset = self.find_missing_dataset()
        if calculator_draft := self.calculator_draft:
            return lambda _: Page(calculator_draft.calculator_class.get_summary(), calculator_draft.build_blocks)
        if isinstance(run, RunDirectory):
            return run.snapshot
        if run:
            return lambda _: run.snapshot()
        if self.current_item.list_name == "Recipes":
            return lambda _: Page(experiment.title, lambda: _build_recipe_blocks(experiment, missing_dataset))
        if missing_dataset:
            return lambda _: Page(missing_dataset.title, lambda: _build_missing_dataset_blocks(missing_dataset))
        return lambda progress: api.survey(experiment, progress=progress)

    def _get_draft(self, list_name: str, item_key: str) -> ExperimentDraft:
        """Return the saved draft of an item, or else a new draft without edits."""
        if draft := self._drafts.get((list_name, item_key)):
            return draft
        if self.current_run:
            return ExperimentDraft(self._get_run_experiment())
        if list_name == "Recipes":
            return ExperimentDraft(api.configure(item_key))
        return ExperimentDraft(api.Experiment(values={"data.source": item_key}))

    def _get_run_experiment(self) -> api.Experiment:
        """Return the current run's experiment, or an empty one if it is unreadable."""
        with suppress(api.WorkbenchError, ValueError):  # the Results pane reports the error
            if self.current_run:
                return self.current_run.experiment
        return api.Experiment()


def _build_missing_dataset_blocks(entry: CatalogEntry) -> list[Block]:
    """Return notes on how to obtain the dataset `entry`, and its credit and terms."""
    blocks: list[Block] = [Note(f"{entry.missing_data_message}.", "warning")]
    if entry.downloads:
        blocks.append(Note("Press d to download it."))
    blocks.append(Note(f"To supply it yourself, {entry.install_hint}."))
    if entry.synthetic_substitute:
        blocks.append(Note(f"{entry.synthetic_substitute} is a synthetic substitute; r offers it."))
    credit = ". ".join(filter(None, (entry.credit, f"Terms: {entry.terms}.")))
    return [*blocks, Note(credit, "hint")]


def _build_recipe_blocks(experiment: api.Experiment, missing_dataset: CatalogEntry | None) -> list[Block]:
    description = Note(experiment.about)
    if missing_dataset:
        return [description, *_build_missing_dataset_blocks(missing_dataset)]
    return [description, Note("Press r to run it, or edit it first in the Model pane.", "hint")]
