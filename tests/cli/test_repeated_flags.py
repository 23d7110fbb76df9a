"""Validation of repeated and conflicting flags."""

import pytest

import workbench


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run --data iris --data wine", "--data takes one value"),
        ("run --data iris --model=tree --model knn", "--model takes one value"),
        ("runs export last --out first --out second", "--out takes one value"),
        ("predict last new.csv --threshold 0.1 --threshold 0.9", "--threshold takes one value"),
        ("--jobs 1 --jobs 2 recipes", "--jobs takes one value"),
        ("run --set data.source=iris --set data.source=wine", "--set gives data.source twice"),
        ("run --data iris --sweep model.C=1,2 --sweep model.C=3,4", "--sweep gives model.C twice"),
        ("run --data iris --set data.source=wine", "--data sets data.source to 'iris' and --set to 'wine'"),
        ("run --data iris --model knn --sweep model.name=tree,svm", "--model sets model.name"),
        ("run --data iris --set model.C=1 --sweep model.C=2,3", "--set sets model.C"),
        ("data show iris --set data.source=wine", "SOURCE sets data.source"),
        ("data export iris --set data.source=wine --out svm", "SOURCE sets data.source"),
    ],
)
def test_cli_rejects_repeated_or_conflicting_flag(command, message, run_cli):
    result = run_cli(*command.split())
    assert result.exit_code == 2
    assert message in result.stderr
    assert not workbench.history()


def test_cli_accepts_repeated_set_with_different_keys(run_cli):
    result = run_cli("run", "--data", "iris", "--set", "model.name=majority", "--set", "split.kind=none")
    assert result.exit_code == 0
