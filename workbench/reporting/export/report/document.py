"""A report's sections as Markdown with separate image files, and as a single HTML file."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from workbench.core.display import Chart, Heatmap, Note
from workbench.experiments.results.run import Run
from workbench.reporting.export.report.sections import ReportElement, Subheading, build_sections
from workbench.reporting.export.safe_write import FileWriters
from workbench.reporting.render import html, markdown
from workbench.reporting.render.figures import (
    MATPLOTLIB_MISSING_MESSAGE,
    has_matplotlib,
    has_missing_glyphs,
    write_figure,
)
from workbench.reporting.render.files import write_text

type Sections = Mapping[str, Sequence[ReportElement]]

_HTML_TEMPLATE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 50em; margin: 2em auto; padding: 0 1em }}</style>
</head>
<body>
{body}
</body>
</html>
"""


def build_report_files(run: Run) -> FileWriters:
    """Return the writers of report.md, its images and report.html."""
    sections: Sections = build_sections(run)
    preamble = [Note(f"Run {run.id}: {run.progress_text}.", "hint")] if run.id else []
    if not run.is_complete:
        preamble.append(Note(f"The run is {run.status}, so these are the results of only some of its fits.", "warning"))
    if run.synthetic_name:
        preamble.append(
            Note(f"Generated data: {run.synthetic_name}. The scores say nothing about real data.", "warning")
        )
    if not has_matplotlib():
        sections, affected_headings = _remove_plots(sections)
        if affected_headings:
            message = f"The figures for {', '.join(affected_headings)} are omitted; {MATPLOTLIB_MISSING_MESSAGE}"
            preamble.append(Note(message, "warning"))
    sections = {"": preamble, **sections}

    title = f"{run.name}: {run.title}" if run.name else run.title
    image_title = "generated data" if run.synthetic_name else ""  # an image may be shared without its report
    markdown_text, image_files = _render_markdown_report(title, sections, image_title)
    return {
        "report.md": partial(write_text, markdown_text),
        "report.html": partial(_write_html_report, title, sections, image_title),
        **image_files,
    }


def _remove_plots(sections: Sections) -> tuple[Sections, list[str]]:
    """Return `sections` without their plots, and the headings of the sections that had any."""
    text_sections = {}
    affected_headings = []
    for heading, elements in sections.items():
        text_elements = [element for element in elements if not isinstance(element, Chart | Heatmap)]
        if text_elements:
            text_sections[heading] = text_elements
        if len(text_elements) < len(elements):
            affected_headings.append(heading)
    return text_sections, affected_headings


def _render_markdown_report(title: str, sections: Sections, image_title: str) -> tuple[str, FileWriters]:
    """Return the Markdown text, and the writers of the images that it links to."""
    paragraphs = [f"# {markdown.escape_text(title)}"]
    image_files: FileWriters = {}
    for heading, elements in sections.items():
        if heading:
            paragraphs.append(f"## {heading}")
        for element in elements:
            if isinstance(element, Subheading):
                paragraphs.append(f"### {markdown.escape_text(element.text)}")
            elif isinstance(element, Chart | Heatmap):
                suffix = "svg" if has_missing_glyphs(element, image_title) else "png"  # a viewer may have the font
                file_name = f"report-figure-{len(image_files) + 1}.{suffix}"
                image_files[file_name] = partial(write_figure, element, image_title)
                paragraphs.append(f"![{heading}]({file_name})")
            else:
                paragraphs.append(markdown.render_block(element))
    return "\n\n".join(paragraphs) + "\n", image_files


def _write_html_report(title: str, sections: Sections, image_title: str, path: Path) -> None:
    fragments = [f"<h1>{html.escape_text(title)}</h1>"]
    for heading, elements in sections.items():
        if heading:
            fragments.append(f"<h2>{heading}</h2>")
        for element in elements:
            if isinstance(element, Subheading):
                fragments.append(f"<h3>{html.escape_text(element.text)}</h3>")
            elif isinstance(element, Chart | Heatmap):
                fragments.append(html.render_figure(element, image_title))
            else:
                fragments.append(html.render_block(element))
    write_text(_HTML_TEMPLATE.format(title=html.escape_text(title), body=html.wrap_with_style(fragments)), path)
