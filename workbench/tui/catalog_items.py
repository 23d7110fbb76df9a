"""The Data pane's items for catalog datasets and recipes, grouped by dataset family."""

from collections.abc import Iterator

from workbench import api
from workbench.datasets.catalog import CatalogEntry
from workbench.tui.widgets.browser import MORE_ITEM_KEY, BrowserItem

_HEADING_BY_FAMILY = {"reuters": "Reuters", "rcv1": "RCV1", "ctr": "CTR", "lung": "Lung"}
_DEFAULT_HEADING = "Theory"
_DOWNLOAD_HINT = "d to get"


def build_recipe_items() -> list[BrowserItem]:
    """Return an item for each recipe, sorted by heading."""
    heading_order = [*_HEADING_BY_FAMILY.values(), _DEFAULT_HEADING]
    items = []
    for name, title in api.recipes().items():
        heading = _HEADING_BY_FAMILY.get(_get_family(name), _DEFAULT_HEADING)
        items.append(BrowserItem("Recipes", name, name, description=title, heading=heading))
    return sorted(items, key=lambda item: heading_order.index(item.heading))


def iter_dataset_items(file_items: list[BrowserItem]) -> Iterator[BrowserItem]:
    """Yield the items of the course's dataset families, then `file_items`, then the other catalog datasets."""
    entries = api.catalog().values()
    for family in _HEADING_BY_FAMILY:
        yield from _iter_family_items(family, [entry for entry in entries if _get_family(entry.name) == family])
    yield from file_items
    yield BrowserItem(
        "Data",
        MORE_ITEM_KEY,
        MORE_ITEM_KEY,
        "o opens a file",
        is_dimmed=True,
        description="More datasets; Enter lists them",
    )
    for entry in entries:
        if _get_family(entry.name) not in _HEADING_BY_FAMILY:
            yield _build_child_item(entry, MORE_ITEM_KEY)


def find_missing_original(source: str) -> CatalogEntry | None:
    """Return the dataset for which the catalog dataset `source` is a substitute, if it is not available."""
    catalog = api.catalog()
    if source not in catalog:
        return None
    original = catalog.get(_get_family(source))
    return original if original and not original.is_available else None


def _get_family(name: str) -> str:
    """Return the family of a dataset or recipe, which is the prefix of its `name`."""
    return name.partition("-")[0]


def _iter_family_items(family: str, entries: list[CatalogEntry]) -> Iterator[BrowserItem]:
    """Yield a parent item for the best of `entries` (available first, then real), and a child for each other one."""
    if not entries:
        return
    best_entry = min(entries, key=lambda entry: (not entry.is_available, entry.is_synthetic))
    variant = "synthetic" if best_entry.is_synthetic else best_entry.name.partition("-")[2]
    detail = f"{variant}; {_DOWNLOAD_HINT}" if variant else best_entry.size
    yield BrowserItem("Data", best_entry.name, family, detail, description=best_entry.title)
    for entry in entries:
        if entry is not best_entry:
            yield _build_child_item(entry, best_entry.name)


def _build_child_item(entry: CatalogEntry, parent_key: str) -> BrowserItem:
    if entry.is_available:
        detail = "synthetic" if entry.is_synthetic else entry.size
    else:
        detail = _DOWNLOAD_HINT if entry.downloads else entry.state
    return BrowserItem(
        "Data",
        entry.name,
        entry.name,
        detail,
        is_dimmed=not entry.is_available,
        description=entry.title,
        parent_key=parent_key,
    )
