"""Invalidation and error handling of the Numba cache, in a copy of the package that is edited between processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PROBE_MODULE = """
from workbench.core.probed import OFFSET
from workbench.models.solvers import SIMD_WIDTH
from workbench.models.solvers.kernels import compile_kernel
from workbench.models.solvers.simd_math import sigmoid

@compile_kernel
def probe():
    return OFFSET + SIMD_WIDTH + sigmoid(0.0)
"""
PROBE_SCRIPT = "from workbench.models.solvers.probe import probe; print(probe(), bool(probe.stats.cache_hits))"


@pytest.fixture(autouse=True)
def source_tree(tmp_path, write_file, monkeypatch):
    package_directory = Path(__file__).parents[2] / "workbench"
    shutil.copytree(package_directory, tmp_path / "workbench", ignore=shutil.ignore_patterns("__pycache__"))
    write_file("workbench/core/probed.py", "OFFSET = 0")
    write_file("workbench/models/solvers/probe.py", PROBE_MODULE)
    for path in tmp_path.rglob("*.py"):
        os.utime(path, (0, 0))
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


def edit_source(name, old, new):
    """Replace `old` with `new` in the module file `name`, and reset its mtime, so that only its content differs."""
    path = Path("workbench", name)
    assert old in path.read_text("utf-8")
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
    os.utime(path, (0, 0))


def run_probe(setup_code=""):
    """Run `setup_code` and the probe kernel in a subprocess. Return its value, and whether it was a cache hit."""
    value, is_cache_hit = subprocess.check_output(
        [sys.executable, "-c", f"{setup_code}\n{PROBE_SCRIPT}"], text=True
    ).split()
    return float(value), is_cache_hit == "True"


def test_kernel_cache_is_invalidated_and_pruned_when_a_dependency_changes(tmp_path):
    assert run_probe() == (8.5, False)
    edit_source("models/solvers/simd_math.py", "/ (1 + exponential)", "/ (3 + exponential)")
    assert run_probe() == (8.25, False)
    edit_source("models/solvers/__init__.py", "SIMD_WIDTH = 8", "SIMD_WIDTH = 4")
    assert run_probe() == (4.25, False)
    edit_source("core/probed.py", "0", "1")
    assert run_probe() == (5.25, False)
    edit_source("api/functions.py", "import", "import ")  # kernels cannot import this layer
    assert run_probe() == (5.25, True)
    assert sorted(path.suffix for path in tmp_path.rglob("*.nb?")) == [".nbc", ".nbi"]


def test_kernel_is_not_cached_when_the_source_changes_after_import():
    edit_after_import = "import workbench.core.probed as old; open(old.__file__, 'w').write('OFFSET = 1')"
    assert run_probe(edit_after_import) == (8.5, False)
    os.utime("workbench/core/probed.py", (0, 0))
    assert run_probe() == (9.5, False)


def test_read_only_installation_falls_back_to_the_user_cache_or_no_cache(write_file, tmp_path, monkeypatch):
    blocking_file = write_file("workbench/models/solvers/__pycache__", "")  # a file at this path blocks even root
    for variable in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(blocking_file))
    assert run_probe() == (8.5, False)
    for variable in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / "user"))
    assert [run_probe(), run_probe()] == [(8.5, False), (8.5, True)]


def test_cache_pruning_preserves_third_party_kernels(write_file, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "numba"))
    write_file("mine.py", "import numba\n@numba.njit(cache=True)\ndef one(): return 1")
    run_probe("import mine; mine.one()")
    assert sorted(path.name.split(".")[0] for path in tmp_path.glob("numba/*/*.nbi")) == ["mine", "probe"]


def truncate_content(content):
    return content[: len(content) // 2]


def zero_object_code(content):
    start = content.index(b"\x7fELF" if sys.platform == "linux" else b"\xcf\xfa\xed\xfe")
    return content[:start] + bytes(512) + content[start + 512 :]


@pytest.mark.parametrize(
    ("suffix", "corrupt"), [("nbi", truncate_content), ("nbc", truncate_content), ("nbc", zero_object_code)]
)
def test_kernel_replaces_a_corrupt_cache_file(suffix, corrupt, tmp_path):
    run_probe()
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(corrupt(path.read_bytes()))
    assert [run_probe(), run_probe()] == [(8.5, False), (8.5, True)]


def test_kernel_runs_when_the_cache_cannot_be_written():
    limit_file_size = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    assert [run_probe(limit_file_size), run_probe(), run_probe()] == [(8.5, False), (8.5, False), (8.5, True)]


def test_kernel_runs_when_a_cache_file_can_be_neither_read_nor_deleted(tmp_path):
    run_probe()
    (path,) = tmp_path.rglob("*.nbi")
    path.unlink()
    path.mkdir()
    assert run_probe() == (8.5, False)
