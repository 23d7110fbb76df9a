"""Tests that run the manual's commands and code, and check its generated pages and links."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest

import workbench
from workbench.cli import main
from workbench.core.system import limits

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"


def get_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [path.name for path in sorted(DOCS.glob("*.md")) if get_code_blocks(path.name, "sh")])
def test_page_commands_run_in_order(page, run_cli):
    for line in "".join(get_code_blocks(page, "sh")).splitlines():
        program, *arguments = shlex.split(line.replace("model.seconds=10", "model.seconds=1"))
        result = run_cli(*arguments)
        assert (program, result.exit_code) == ("workbench", 0), f"{line}\n{result.stderr}"


def test_python_examples_run(tmp_path):
    exec("\n".join(get_code_blocks("python.md", "python")), {})
    assert (tmp_path / "results" / "roc.csv").exists()


def test_example_experiment_passes_its_checks(run_cli, write_file):
    result = run_cli("run", write_file("example.toml", get_code_blocks("recipes.md", "toml")[0]))
    assert (result.exit_code, "All 2 checks pass" in result.stdout) == (0, True)


def test_example_model_needs_only_one_file(tmp_path):
    for directory in ("workbench", "data"):
        shutil.copytree(ROOT / directory, tmp_path / directory)
    (tmp_path / "workbench/models/nearest_mean.py").write_text(get_code_blocks("architecture.md", "python")[0])
    arguments = ["-m", "workbench", "run", "--data", "lung", "--model", "nearest-mean", "--set", "model.shrink=1"]
    assert "nearest-mean" in subprocess.check_output([sys.executable, *arguments], text=True)


def test_generated_pages_are_current():
    for name, page in runpy.run_path(str(DOCS / "generate.py"))["PAGES"].items():
        assert (DOCS / name).read_text("utf-8") == page(), "run python docs/generate.py"


def test_docs_list_every_recipe_and_limit():
    course_page, data_page = ((DOCS / name).read_text("utf-8") for name in ("course.md", "data.md"))
    assert all(f"`{name}`" in course_page for name in workbench.recipes())
    documented_limits = [
        limit
        for limit in vars(limits).values()
        if isinstance(limit, limits.Limit) and limit is not limits.CACHE_SIZE_LIMIT
    ]
    assert all(f"| `{limit.variable}` | {limit.default:,} |" in data_page for limit in documented_limits)


def test_links_resolve():
    for page in (ROOT / "README.md", *DOCS.glob("*.md")):
        for target, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", page.read_text("utf-8")):
            assert f"# {anchor.replace('-', ' ')}" in (page.parent / target).read_text("utf-8").lower() or not anchor, (
                page,
                target,
            )


def iter_commands(group):
    for command in group.commands.values():
        yield from [command, *(iter_commands(command) if isinstance(command, click.Group) else ())]


def test_every_command_has_example():
    assert [
        command.name for command in iter_commands(main) if not command.hidden and "Example" not in command.help
    ] == []
