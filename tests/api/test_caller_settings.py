"""Isolation of the caller's process-wide settings from the Python API. Each test uses a new interpreter."""

import os
import subprocess
import sys

SETTINGS_SCRIPT = """
import csv, os, pathlib, sys, warnings
import matplotlib, nltk, numba, numpy as np, pandas, polars, scipy.optimize, sklearn.svm, xgboost
from threadpoolctl import threadpool_info, threadpool_limits

def get_settings():
    return {
        "xgboost": xgboost.get_config(),
        "threads": {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()},
        "filters": list(warnings.filters),
        "csv": csv.field_size_limit(),
        "nltk": list(nltk.data.path),
        "environment": dict(os.environ),
        "numpy": np.geterr(),
        "sklearn": sklearn.get_config(),
        "matplotlib": matplotlib.rcParams.copy(),
        "switch_interval": sys.getswitchinterval(),
    }

def assert_unchanged(step):
    for name, value in get_settings().items():
        assert value == expected[name], (step, name, value, expected[name])

xgboost.set_config(nthread=3, verbosity=2)
threadpool_limits(3)
csv.field_size_limit(1234)
expected = get_settings()

import workbench

x = np.random.default_rng(0).normal(size=(80, 3))
y = (x[:, 0] > 0).astype(int)
pandas.DataFrame(x, columns=list("abc")).assign(y=y).to_csv("rows.csv", index=False)
for model in ("gradient-boosting", "svm", sklearn.svm.SVC()):
    run = workbench.run(data="rows.csv", model=model, jobs=2)
    workbench.predict(run, "rows.csv")
    assert_unchanged(model)
workbench.export(run, "charts", ["roc"], "svg")
assert_unchanged("export")
for model in ("gradient-boosting", "svm"):
    workbench.Classifier(model).fit(x, y).save("rows.model")
    workbench.load("rows.model").predict(x)
    assert_unchanged(f"Classifier {model}")
"""

LATE_LIBRARY_SCRIPT = """
import numpy
from threadpoolctl import threadpool_info
from workbench.core.system.lazy_import import import_library
from workbench.core.system.threads import limit_native_threads

def get_thread_counts():
    return [pool["num_threads"] for pool in threadpool_info()]

early_counts = get_thread_counts()
with limit_native_threads():
    import_library("sklearn.svm")
    assert len(get_thread_counts()) > len(early_counts)
    assert set(get_thread_counts()) == {1}, threadpool_info()
assert set(get_thread_counts()) >= set(early_counts) | {2}, threadpool_info()
"""

ESTIMATOR_SCRIPT = """
from sklearn.naive_bayes import GaussianNB
from threadpoolctl import threadpool_info
import workbench

thread_counts = []

class RecordingClassifier(GaussianNB):
    def fit(self, X, y):
        thread_counts.extend(pool["num_threads"] for pool in threadpool_info())
        return super().fit(X, y)

workbench.run(data="iris", model=RecordingClassifier(), jobs=2)
assert set(thread_counts) == {1}, thread_counts
"""

OPEN_FILES_SCRIPT = """
import functools, os, resource
from workbench.core.progress import Progress
from workbench.core.system.subprocess_pool import run_in_subprocess

resource.setrlimit(resource.RLIMIT_NOFILE, (2048, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
descriptors = [os.open(os.devnull, os.O_RDONLY) for _ in range(1100)]
assert run_in_subprocess(functools.partial(pow, 2, 5), Progress()) == 32
"""


def run_script(script):
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2", "OMP_NUM_THREADS": "2"}
    del environment["POLARS_MAX_THREADS"]
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_api_leaves_caller_settings_unchanged():
    run_script(SETTINGS_SCRIPT)


def test_thread_limit_applies_to_library_imported_later():
    run_script(LATE_LIBRARY_SCRIPT)


def test_thread_limit_applies_to_estimator_on_worker_thread():
    run_script(ESTIMATOR_SCRIPT)


def test_child_process_works_above_1024_open_files():
    run_script(OPEN_FILES_SCRIPT)
