"""Tests of the declared dependencies, and of the messages for missing optional libraries."""

import re
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement
from scipy.io import savemat

ROOT = Path(__file__).parents[2]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
EXTRAS = PYPROJECT["project"]["optional-dependencies"]
GROUPS = PYPROJECT["dependency-groups"]
REQUIREMENT_LISTS = [
    PYPROJECT["project"]["dependencies"],
    PYPROJECT["build-system"]["requires"],
    *EXTRAS.values(),
    *GROUPS.values(),
]
REQUIREMENTS = [Requirement(line) for lines in REQUIREMENT_LISTS for line in lines]

INSTALL_BY_NAME_PATTERN = re.compile(
    r"""workbench\[|\b(install|uv add|uvx|pipx run) +(-\S+ +)*["'`]?workbench\b(?![-/])"""
)


def test_no_file_installs_workbench_by_name():
    """The package of this name on the package index is another project."""
    assert "workbench" not in {requirement.name.lower() for requirement in REQUIREMENTS}
    patterns = ["README.md", ".ci/*", "docs/*.md", "data/**/*.toml", "workbench/**/*.py", "benchmarks/*.py"]
    files = [path for pattern in patterns for path in ROOT.glob(pattern)]
    assert [path for path in files if INSTALL_BY_NAME_PATTERN.search(path.read_text("utf-8"))] == []


def test_extras_and_dependency_groups_agree():
    assert {*EXTRAS["cluster"], *EXTRAS["embeddings"], *EXTRAS["figures"]} <= {*EXTRAS["test"]}
    assert {*GROUPS["dev"]} == {*EXTRAS["test"], *EXTRAS["lint"]}


def test_every_requirement_has_lower_bound():
    assert [str(requirement) for requirement in REQUIREMENTS if ">=" not in str(requirement.specifier)] == []


def test_python_3_15_requires_no_package_without_wheel():
    required_names = {
        requirement.name
        for requirement in REQUIREMENTS
        if not requirement.marker or requirement.marker.evaluate({"python_version": "3.15"})
    }
    assert not required_names & {"clevercsv", "h5py", "onnxruntime"}


def test_requirements_name_only_standard_xgboost_distribution():
    """xgboost-cpu installs into the same directory, so it would overwrite a user's xgboost."""
    assert [requirement.name for requirement in REQUIREMENTS if "xgboost" in requirement.name] == ["xgboost"]


@pytest.mark.parametrize(
    ("module", "arguments", "hint"),
    [
        (
            "distributed",
            ["run", "--data", "lung", "--cluster", "tls://127.0.0.1:8786"],
            "pip install 'dask[distributed]'",
        ),
        (
            "onnxruntime",
            ["run", "--data", "reuters-demo", "--set", "features.embedding=Xenova/all-MiniLM-L6-v2"],
            "pip install onnxruntime tokenizers huggingface_hub",
        ),
        (
            "matplotlib",
            ["runs", "export", "last", "--out", "out", "--tables", "roc", "--as", "png"],
            "pip install matplotlib",
        ),
    ],
)
def test_error_names_missing_library(module, arguments, hint, run_cli, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    run_cli("run", "--data", "lung")
    result = run_cli(*arguments)
    assert (result.exit_code, hint in result.stderr) == (2, True)


def test_only_matlab_7_3_files_require_h5py(run_cli, write_file, monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    savemat("old.mat", {"X": np.eye(4), "y": [0, 1, 0, 1]})
    assert run_cli("data", "show", "old.mat").exit_code == 0
    result = run_cli("data", "show", write_file("new.mat", b"MATLAB 7.3 MAT-file".ljust(512) + b"\x89HDF\r\n\x1a\n"))
    assert (result.exit_code, "new.mat is a MATLAB 7.3 file, which needs h5py" in result.stderr) == (2, True)


def test_functions_import_scipy_only_under_import_lock():
    """Threads that import these at once can deadlock, so a function gets them from `library`."""
    function_level_import = re.compile(r"^ +(?:from|import) (?:scipy|sklearn|xgboost|nltk)\b", re.MULTILINE)
    sources = list((ROOT / "workbench").rglob("*.py"))
    assert sources and [path.name for path in sources if function_level_import.search(path.read_text("utf-8"))] == []
