"""Fixtures and settings for the whole test suite."""

import gc
import os
from importlib.util import find_spec
from pathlib import Path

import pytest

_DEFAULT_DATA_DIRECTORY = Path(__file__).parents[2] / "shared" / "data"
COURSE_DATA_DIRECTORY = Path(os.environ.get("WORKBENCH_DATA") or _DEFAULT_DATA_DIRECTORY).resolve()
# The datasets in MATLAB 7.3 format, and the recipe that reads them.
MATLAB_7_3_SOURCES = ("votes", "car", "soy", "nb-vs-logistic")
# Tests in other directories default to one job, because the pytest workers use the other cores.
MULTITHREADED_TEST_DIRECTORIES = ("experiments", "tui", "cli", "project")

# The command line sets the same limits. Idle BLAS threads would busy-wait on the other workers' cores.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = os.environ["POLARS_MAX_THREADS"] = "1"
gc.set_threshold(100_000)


def skip_unless(condition, reason):
    """Skip the test if `condition` is false. Fail instead if WORKBENCH_TESTS_NEED_EVERYTHING is set, as in CI."""
    if condition:
        return
    if os.environ.get("WORKBENCH_TESTS_NEED_EVERYTHING"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, request):
    """Isolate the test in a temporary working directory with no datasets, and return its WORKBENCH_HOME."""
    home_directory = tmp_path / "home"
    job_count = 2 if request.path.parent.name in MULTITHREADED_TEST_DIRECTORIES else 1
    monkeypatch.setenv("WORKBENCH_JOBS", str(job_count))
    monkeypatch.setenv("WORKBENCH_HOME", str(home_directory))
    monkeypatch.delenv("WORKBENCH_DATA", raising=False)
    monkeypatch.chdir(tmp_path)
    return home_directory


@pytest.fixture
def course_data(monkeypatch, request):
    """Point WORKBENCH_DATA at the course datasets, and return their directory. Skip the test if they are missing."""
    has_course_data = (COURSE_DATA_DIRECTORY / "reuters").is_dir()
    skip_unless(has_course_data, "needs the course datasets; point WORKBENCH_DATA at them")
    parameter_values = request.node.callspec.params.values() if hasattr(request.node, "callspec") else ()
    if any(value in MATLAB_7_3_SOURCES for value in parameter_values):
        skip_unless(find_spec("h5py"), "reads a MATLAB 7.3 file, which needs h5py")
    monkeypatch.setenv("WORKBENCH_DATA", str(COURSE_DATA_DIRECTORY))
    return COURSE_DATA_DIRECTORY


@pytest.fixture
def run_cli():
    """Return a function that runs the command line in this process and returns Click's result."""
    from click.testing import CliRunner

    from workbench.cli import main

    def invoke_main(*arguments):
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)

    return invoke_main


@pytest.fixture
def write_file(tmp_path):
    """Return a function that writes text or bytes to a file under `tmp_path` and returns its path."""

    def write_content(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_content
