"""The library versions that are recorded with a run."""

from functools import partial
from importlib.metadata import distributions

import pytest

from workbench.core.system import versions


@pytest.mark.parametrize("name", ["xgboost", "xgboost_cpu"])
def test_xgboost_version_is_read_from_either_distribution(name, write_file, tmp_path, monkeypatch):
    write_file(f"{name}-3.9.7.dist-info/METADATA", f"Name: {name}\nVersion: 3.9.7\n")
    monkeypatch.setattr(versions, "distributions", partial(distributions, path=[str(tmp_path)]))
    assert versions._get_xgboost_version() == "3.9.7"
