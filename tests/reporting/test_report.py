"""Tests of the report, and of exports as images, LaTeX and model files."""

import hashlib
import re
import shlex
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from conftest import skip_unless
from driving import run_app
from markdown_it import MarkdownIt
from polars.testing import assert_frame_equal
from sklearn.tree import DecisionTreeClassifier
from tables import make_gaussian_csv, save_csv

import workbench
from workbench.core.display import Axis, Heatmap
from workbench.reporting.export.files import build_export_files
from workbench.reporting.export.report import document
from workbench.reporting.render import figures, fonts

# The last code point is unassigned, so no font has it.
CLASSES = ["<script>x</script>", "a_b|100% $x$", "好评 😀", "_c & {d}\\ *e*", "αβ \U0002fffd"]
COLUMN = "<b>x_1</b> [a](b)"


class ParsedHtml(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.links = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("src", "href"))]

    def handle_data(self, data):
        self.texts.append(data)


def run_with_special_characters(**keys):
    y = np.arange(60) % len(CLASSES)
    columns = {COLUMN: y + np.random.default_rng(0).normal(size=60), "y": [CLASSES[n] for n in y]}
    return workbench.run(data=save_csv("<i>_&.csv", **columns), set={"split.kind": "holdout", "model.C": 1, **keys})


def render_report(run):
    """Return the Markdown report of `run`, without rendering its images, which is slow."""
    document.build_report_files(run)["report.md"](Path("report.md"))
    return Path("report.md").read_text("utf-8")


def test_report_is_self_contained_and_escapes_user_text(run_cli):
    run_with_special_characters()
    assert run_cli("runs", "export", "last", "--as", "report", "--out", "out").exit_code == 0
    page = ParsedHtml(Path("out/report.html").read_text("utf-8"))
    text = ParsedHtml(MarkdownIt("commonmark").enable("table").render(Path("out/report.md").read_text("utf-8")))
    digest = hashlib.sha256(Path("<i>_&.csv").read_bytes()).hexdigest()
    for parsed in (page, text):
        assert {*CLASSES, digest, "This run was not audited."} <= set(parsed.texts)
        assert COLUMN in "".join(parsed.texts)
        assert not {"script", "b", "i", "em", "a"}.intersection(parsed.tags)
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert {path.name for path in Path("out").iterdir()} == {"report.md", "report.html", *text.links}
    assert page.tags.count("svg") == len(text.links) == 3
    assert set(CLASSES) <= set(ElementTree.parse("out/report-figure-2.svg").getroot().itertext())


@pytest.mark.parametrize(
    "arguments",
    [
        "--sweep model.C=0.1,1 --set split.group=site --set split.folds=3 --set seed=7",
        "--sweep model.name=knn,naive-bayes --set split.kind=holdout",
    ],
)
def test_report_command_reproduces_predictions(arguments, run_cli, monkeypatch, tmp_path):
    run_cli(
        "run",
        "--data",
        make_gaussian_csv(60, shift=1, file_name="it's a.csv", site=[f"s{n % 9}" for n in range(60)]),
        *arguments.split(),
    )
    original_run = workbench.open_run("last")
    (command,) = re.findall(r"^```\n(.*)\n```", render_report(original_run), re.MULTILINE)
    monkeypatch.setenv("WORKBENCH_HOME", str(tmp_path / "another"))
    assert run_cli(*shlex.split(command)[1:]).exit_code == 0
    assert_frame_equal(*(workbench.table(run, "predictions") for run in (original_run, workbench.open_run("last"))))


@pytest.mark.parametrize("other_models", [[], ["knn", "naive-bayes"]])
def test_report_python_call_reproduces_predictions(other_models):
    frame, estimator = pl.read_csv(make_gaussian_csv(40, shift=1)), DecisionTreeClassifier(max_depth=2)
    original_run = workbench.run(
        data=frame, label="y", model=[estimator, *other_models], set={"split.folds": 2, "seed": 3}
    )
    text = render_report(original_run)
    names = {"workbench": workbench, "frame": frame, "estimator": estimator}
    exec(text.split("```")[1], names)
    assert_frame_equal(*(workbench.table(run, "predictions") for run in (original_run, names["run"])))
    assert [phrase for phrase in ("python:", "frame:", "changed or gone", "Left out") if phrase in text] == []


def test_report_methods_describe_the_run():
    data = make_gaussian_csv(60, shift=1, site=[f"s{n % 9}" for n in range(60)])
    text = render_report(workbench.run(data=data, set={"split.group": "site", "split.folds": 3, "model.C": "0.5"}))
    for phrase in (
        "'1' (30), the positive class",
        "C=0.5",
        "60 rows in 3 folds",
        "same value of 'site'",
        "corrected t",
    ):
        assert phrase in text


def test_report_includes_audit_findings(run_cli):
    workbench.run(data=make_gaussian_csv(100, shift=2), model="naive-bayes")
    run_cli("runs", "audit", "last")
    text = render_report(workbench.open_run("last"))
    assert ("true labels" in text, "not audited" in text.lower()) == (True, False)


def test_report_omits_hash_of_changed_source():
    run = workbench.run(data=make_gaussian_csv(40), model="naive-bayes")
    make_gaussian_csv(40, seed=1)
    text = render_report(run)
    assert ("changed or gone" in text, "SHA-256" in text) == (True, False)


def test_report_hashes_corrections_file(write_file):
    file = write_file("fixed.csv", "id,label\n1,\n")
    text = render_report(
        workbench.run(data=make_gaussian_csv(40), model="knn", set={"data.corrections": file, "split.folds": 2})
    )
    assert f"| fixed.csv | {hashlib.sha256(file.read_bytes()).hexdigest()} |" in text


def test_report_names_omitted_figures_without_matplotlib(monkeypatch):
    monkeypatch.setattr(document, "has_matplotlib", lambda: False)
    assert len(workbench.export(workbench.run(data="iris", model="naive-bayes"), "out", form="report")) == 2
    assert "The figures for ROC, Confusion" in Path("out/report.html").read_text("utf-8")


def test_image_export_covers_every_chart_and_names_tables_without_one(run_cli):
    run = workbench.run(data=make_gaussian_csv(40, shift=1, n_features=2), set={"split.kind": "holdout", "model.C": 1})
    names = {name.partition(".")[0] for name in build_export_files(run, (), "png")}
    assert {"roc", "confusion", "calibration", "reject", "regions", "loss"} <= names
    result = run_cli("runs", "export", "last", "--as", "pdf", "--tables", "confusion,metrics", "--out", "out")
    assert (Path("out/confusion.pdf").read_bytes()[:4], "metrics has no picture" in result.stderr) == (b"%PDF", True)


def test_image_distinguishes_labels_with_missing_glyphs():
    def render_heatmap(name):
        axis = Axis("", categories=("a", name))
        return figures.render_image(Heatmap(np.eye(2), axis, axis), "", "png")

    assert fonts.replace_missing_glyphs("é \U0002fffc\U0002fffd") == "é [U+2FFFC U+2FFFD]"
    assert render_heatmap("\U0002fffc") != render_heatmap("\U0002fffd")
    assert len(fonts.find_font_families("é\N{MATHEMATICAL FRAKTUR SMALL A}")) == 2


def test_latex_export_compiles():
    skip_unless(shutil.which("pdflatex"), "needs pdflatex, from texlive-latex-base")
    paths = [
        *workbench.export(run_with_special_characters(), "odd", form="tex"),
        *workbench.export(workbench.run(data="lung", model="naive-bayes"), "lung", form="tex"),
    ]
    inputs = "".join(rf"\input{{{path}}}\clearpage" for path in paths)
    Path("paper.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{inputs}\end{{document}}")
    process = subprocess.run(["pdflatex", "-interaction=batchmode", "paper.tex"], capture_output=True, check=False)
    log = Path("paper.log").read_text("latin-1")
    assert (process.returncode, "Missing character" in log) == (0, False), log
    assert "measure & value" in Path("odd/summary.tex").read_text("utf-8")


def test_full_export_moves_other_runs_files_and_keeps_user_files(run_cli, write_file):
    run_cli(
        "run",
        "--data",
        make_gaussian_csv(40),
        "--sweep",
        "model.C=1,2",
        "--out",
        "out",
        "--tables",
        "sweep,roc,summary",
    )
    old_content = Path("out/sweep.csv").read_bytes()
    user_files = [write_file("out/notes.txt", "mine"), write_file("out/roc.csv", "mine")]
    workbench.run(data="iris", model="naive-bayes")
    result = run_cli("runs", "export", "last", "--tables", "summary", "--out", "out")
    assert "holds roc.csv, sweep.csv, which may not be of this run" in result.stderr
    result = run_cli("runs", "export", "last", "--as", "command", "--out", "out")
    assert ("moved sweep.csv," in result.stderr, "holds roc.csv," in result.stderr) == (True, True)
    assert (Path("out/sweep.csv").exists(), Path("out/earlier-1/sweep.csv").read_bytes()) == (False, old_content)
    assert ([path.read_text() for path in user_files], Path("out/summary.csv").exists()) == (["mine", "mine"], True)


def test_export_backs_up_edited_report(run_cli, write_file, monkeypatch):
    monkeypatch.setattr(document, "has_matplotlib", lambda: False)
    workbench.run(data="lung")
    arguments = ("runs", "export", "last", "--as", "report", "--out", "out")
    assert "warning" not in run_cli(*arguments).stderr + run_cli(*arguments).stderr
    write_file("out/report.md", "mine")
    assert "a copy is in" in run_cli(*arguments).stderr
    assert Path("out/earlier-1/report.md").read_text() == "mine"


def test_exported_model_predicts_as_its_run(run_cli):
    workbench.run(data=make_gaussian_csv(40, shift=1), model="naive-bayes")
    assert run_cli("runs", "export", "last", "--as", "model", "--out", "t.csv").exit_code == 2
    assert run_cli("runs", "export", "last", "--as", "model", "--out", "t.model").exit_code == 0
    for source, out in (("last", "a.csv"), ("t.model", "b.csv")):
        run_cli("predict", source, "t.csv", "--out", out)
    assert_frame_equal(pl.read_csv("a.csv"), pl.read_csv("b.csv"))


def test_app_exports_report_and_model(monkeypatch):
    monkeypatch.setattr(document, "has_matplotlib", lambda: False)

    async def run_scenario(user):
        await user.press_keys("r")
        await user.wait_for_text("95% interval")
        await user.wait_until_idle()
        for key, name, output_path in (("h", "out", "out/report.html"), ("o", "t.model", "t.model")):
            await user.press_keys("e")
            await user.wait_for_text("a report, as HTML")
            await user.press_keys(key)
            await user.submit_prompt(name)
            await user.wait_for_text("Wrote")
            await user.wait_until(Path(output_path).exists)

    run_app(run_scenario, make_gaussian_csv(40, shift=1))
    assert "## Methods" in Path("out/report.md").read_text("utf-8")
