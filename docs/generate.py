"""A script that generates the reference pages from the declarations in the code, and the README's screenshot."""

import asyncio
import html
import os
import re
import tempfile
from pathlib import Path

import workbench
from workbench.core.options import format_value
from workbench.core.system.preferences import Preferences
from workbench.experiments.config.keys import get_components_by_section, get_key_options, join_key
from workbench.reporting.views import get_view_components, get_view_registry
from workbench.reporting.views.glossary import GLOSSARY
from workbench.tui.actions import ACTIONS, NAVIGATION_KEYS
from workbench.tui.app import WorkbenchApp
from workbench.tui.commands.decision_rule import RULE_ACTIONS
from workbench.tui.commands.review_labels import LABEL_ISSUES_NAME, REVIEW_ACTIONS

GENERATED_NOTICE = "<!-- Written by docs/generate.py from the declarations in the code. -->"
# By heading: the section of the keys, and the key that selects its component.
OPTION_SECTIONS = {
    "Models": ("model", "model.name"),
    "Readers": ("data", "data.format"),
    "Splits": ("split", "split.kind"),
    "Features": ("features", None),
    "Decisions": ("decision", None),
    "Tuning": ("tune", None),
    "General": ("", None),
}
SVG_CELL_WIDTH = 12.2


def format_table(header, rows):
    """Return a Markdown table with the column names `header`."""
    lines = []
    for row in [header, ["---"] * len(header), *rows]:
        escaped_values = [value.replace("|", r"\|") for value in row]
        lines.append(f"| {' | '.join(escaped_values)} |")
    return "\n".join(lines)


def describe_option(option):
    """Return the default, the allowed values and the help text of `option`."""
    default = format_value(option.default)
    allowed_values = ", ".join(f"`{choice}`" for choice in option.choices) or option.bounds_text
    return [f"`{default}`" if default else "", allowed_values, option.help]


def format_option_table(section, components):
    """Return a table of the options of `components`, with one row for declarations that are identical."""
    component_names_by_row = {}
    for component in components:
        for name, option in component.get_options().items():
            row = (f"`{join_key(section, name)}`", *describe_option(option))
            component_names_by_row.setdefault(row, []).append(component.name)
    header = ["key", "default", "values", "description"]
    if len(components) == 1:
        return format_table(header, sorted(component_names_by_row))
    rows = [
        [*row, "all" if len(names) == len(components) else ", ".join(names)]
        for row, names in sorted(component_names_by_row.items())
    ]
    return format_table([*header, "applies to"], rows)


def format_view_table():
    rows = []
    for view in get_view_registry().values():
        table_names = ", ".join(f"`{name}`" for name in view.table_names)
        if view.is_opt_in:
            table_names += " (when named)"
        rows.append([f"`{view.name}`", view.get_summary(), table_names])
    return format_table(["view", "description", "tables"], rows)


def format_action_table(actions):
    return format_table(["key", "action"], [[f"`{action.key}`", action.help] for action in actions])


def build_options_page():
    """Return the text of options.md."""
    paragraphs = [
        "# Options",
        GENERATED_NOTICE,
        "A key has the same name in TOML, `--set` and `--sweep`. A catalog dataset may override the defaults.",
    ]
    for heading, (section, selector_key) in OPTION_SECTIONS.items():
        components = list(get_components_by_section()[section])
        paragraphs.append(f"## {heading}")
        if selector_key:
            summary_rows = [[f"`{component.name}`", component.get_summary()] for component in components]
            paragraphs.append(f"`{selector_key}`: {get_key_options()[selector_key].help}")
            paragraphs.append(format_table(["name", "description"], summary_rows))
        paragraphs.append(format_option_table(section, components))
    paragraphs += [
        "## Views",
        format_view_table(),
        format_option_table("view", list(get_view_components())),
        "## Metrics",
        format_table(["name", "definition"], [[f"`{name}`", definition] for name, definition in GLOSSARY.items()]),
    ]
    return "\n\n".join(paragraphs) + "\n"


def build_keys_page():
    """Return the text of keys.md."""
    views = get_view_registry()
    view_key_rows = [
        [view.title, f"`{option.key}`" if option.key else "`+` `-`", option.help]
        for view in views.values()
        for option in view.get_options().values()
        if option.key or option.step
    ]
    preference_rows = [[name, *describe_option(option)] for name, option in Preferences.get_options().items()]
    paragraphs = [
        "# Keys",
        GENERATED_NOTICE,
        "The mouse is optional. The bottom line shows the keys that currently apply, and `?` lists them all.",
        format_action_table(ACTIONS),
        "`:` also matches synonyms: `sensitivity` or `coefficient` finds a view, and `regularization` a setting.",
        "## Navigation",
        format_table(["key", "action"], NAVIGATION_KEYS.items()),
        "## Within a view",
        format_table(["view", "key", "option"], view_key_rows),
        "## The decision rule, in Threshold",
        format_action_table(RULE_ACTIONS),
        f"## Reviewing labels, in {views[LABEL_ISSUES_NAME].title}",
        format_action_table(REVIEW_ACTIONS),
        "## Settings",
        "`,` edits and saves these. An environment variable such as `WORKBENCH_DRAWING` overrides one.",
        format_table(["setting", "default", "values", "description"], preference_rows),
        "The app adapts to the terminal's colour depth, down to 16 colours, or none with `NO_COLOR`. "
        "It needs at least 60 columns and 16 rows.",
        "## In the shell",
        'For Tab completion, put `eval "$(workbench completion bash)"` in `.bashrc`; `zsh` and `fish` work too.',
    ]
    return "\n\n".join(paragraphs) + "\n"


def align_svg_text(element_match):
    """Return one SVG element for each word or symbol of a text element, positioned at its terminal cell.

    The viewer's font may give braille and spaces a different width.
    """
    css_class, start_x, y, text = element_match.groups()
    elements = []
    for token in re.finditer(r"[!-~]+|\S", html.unescape(text)):
        x = float(start_x) + SVG_CELL_WIDTH * token.start()
        elements.append(f'<text class="{css_class}" x="{x:.0f}" y="{y}">{html.escape(token[0])}</text>')
    return "".join(elements)


async def capture_screenshot():
    """Return an SVG screenshot of the report card of a run on Reuters."""
    source = "reuters" if workbench.catalog()["reuters"].is_available else "reuters-demo"
    app = WorkbenchApp(source, Preferences(drawing="braille"))
    async with app.run_test(size=(120, 26)) as pilot:
        await pilot.pause(1)
        await pilot.press("r")
        await pilot.pause(10)
        svg = app.export_screenshot(title="workbench")
    app.stop_workers()
    svg = re.sub(r'<text class="(\S+)" x="(\S+)" y="(\S+)" textLength[^>]*>(.*?)</text>', align_svg_text, svg)
    svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)
    return svg.replace("Fira Code", "DejaVu Sans Mono")


PAGES = {"options.md": build_options_page, "keys.md": build_keys_page}


def main():
    docs_directory = Path(__file__).parent
    for file_name, build_page in PAGES.items():
        (docs_directory / file_name).write_text(build_page(), "utf-8")
    with tempfile.TemporaryDirectory() as home_directory:
        os.environ["WORKBENCH_HOME"] = home_directory
        (docs_directory / "screenshot.svg").write_text(asyncio.run(capture_screenshot()), "utf-8")


if __name__ == "__main__":
    main()
