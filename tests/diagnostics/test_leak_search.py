"""The audit on synthetic tables with several leaking columns, with sites, and with strong valid features."""

import json

import numpy as np
import polars as pl
import pytest

import workbench
from workbench.core.options import split_names
from workbench.experiments.storage.history import get_run_directory

ROW_COUNT = 1_600
RECIDIVISM_FEATURES = {"age", "priors_count", "sex", "decile_score"}


def run_audit(columns, params=None):
    pl.DataFrame(columns).write_csv("table.csv")
    return workbench.audit(workbench.run(data="table.csv", set={"model.C": 1, **(params or {})}))


def get_suggested_options(run):
    (options,) = {tuple(finding.suggested_options.items()) for finding in run.audit if finding.is_leak}
    return dict(options)


def get_dropped_columns(run):
    return set(split_names(get_suggested_options(run)["data.ignore"]))


def get_auc(run):
    return workbench.table(run, "report")["value"][0]


def mask_values(values, is_present):
    return pl.Series(values).scatter(np.flatnonzero(~is_present), None)


def generate_features(rng):
    """Return two valid features and a boolean class whose log odds equal the first."""
    features = {"x0": rng.normal(size=ROW_COUNT).round(3), "x1": rng.normal(size=ROW_COUNT).round(3)}
    return features, features["x0"] + rng.logistic(size=ROW_COUNT) > 0


def generate_recidivism_table(rng):
    """Imitate ProPublica's COMPAS file, whose follow-up columns leak by their values and by being missing."""
    age = rng.integers(18, 70, ROW_COUNT)
    priors = rng.poisson(3, ROW_COUNT)
    risk = 0.3 * (priors - 3) - 0.045 * (age - 44)
    is_positive = risk + rng.logistic(size=ROW_COUNT) > 0.2
    is_recid = is_positive | (rng.random(ROW_COUNT) < 0.06)
    is_violent = is_recid & (rng.random(ROW_COUNT) < 0.25)
    is_jailed = is_recid & (rng.random(ROW_COUNT) < 0.65)
    event = is_recid & (rng.random(ROW_COUNT) < 0.82)
    is_early = is_positive | (rng.random(ROW_COUNT) < 0.18)
    dates = np.datetime64("2013-01-01") + rng.integers(0, 1_000, ROW_COUNT)
    charges = [f"unlawful possession of controlled item of schedule {code}" for code in rng.integers(0, 90, ROW_COUNT)]
    return {
        "age": age,
        "priors_count": priors,
        "sex": rng.choice(["Male", "Female"], ROW_COUNT),
        "decile_score": np.clip(5 + 2 * risk + rng.normal(0, 2, ROW_COUNT), 1, 10).astype(int),
        "is_recid": is_recid.astype(int),
        "r_charge_degree": mask_values(rng.choice(["(F1)", "(F2)", "(M1)"], ROW_COUNT), is_recid),
        "r_charge_desc": mask_values(charges, is_recid),
        "r_offense_date": mask_values(dates, is_recid),
        "r_jail_in": mask_values(dates + np.timedelta64(1, "D"), is_jailed),
        "r_days_from_arrest": mask_values(rng.poisson(2, ROW_COUNT), is_jailed),
        "violent_recid": pl.Series([None] * ROW_COUNT, dtype=pl.String),
        "is_violent_recid": is_violent.astype(int),
        "vr_charge_degree": mask_values(rng.choice(["(F1)", "(M1)"], ROW_COUNT), is_violent),
        "end": np.where(is_early, rng.integers(0, 730, ROW_COUNT), rng.integers(730, 1_190, ROW_COUNT)),
        "event": event.astype(int),
        "two_year_recid": is_positive.astype(int),
    }


def generate_two_leaks(rng):
    features, is_positive = generate_features(rng)
    is_flagged = is_positive | (rng.random(ROW_COUNT) < 0.06)
    charge = mask_values(rng.choice(["F", "M"], ROW_COUNT), is_flagged)
    return {**features, "rearrested": is_flagged.astype(int), "new_charge": charge, "class": is_positive}


def test_audit_names_both_of_two_redundant_leaks(run_cli):
    run = run_audit(generate_two_leaks(np.random.default_rng(0)))
    headline = next(
        line for line in run_cli("runs", "audit", "last").stdout.splitlines() if "possible data leakage" in line
    )
    assert get_dropped_columns(run) == {"rearrested", "new_charge"}
    assert "rearrested" in headline and "new_charge" in headline


def test_suggested_options_keep_already_ignored_columns():
    run = run_audit(generate_two_leaks(np.random.default_rng(0)), {"data.ignore": "x1"})
    assert get_dropped_columns(run) == {"x1", "rearrested", "new_charge"}


@pytest.mark.slow
def test_suggested_options_drop_all_follow_up_columns_and_no_valid_feature():
    table = generate_recidivism_table(np.random.default_rng(0))
    run = run_audit(table)
    assert get_dropped_columns(run) == table.keys() - RECIDIVISM_FEATURES - {"violent_recid", "two_year_recid"}
    corrected_run = run_audit(table, get_suggested_options(run))
    assert get_auc(run) > 0.98 and 0.65 < get_auc(corrected_run) < 0.78
    assert not any(finding.is_leak for finding in corrected_run.audit)


def test_audit_finds_redundant_continuous_leaks():
    rng = np.random.default_rng(0)
    features, is_positive = generate_features(rng)
    leaks = {f"refund{shift}": shift * is_positive + rng.normal(size=ROW_COUNT) for shift in (3, 4, 5, 6, 8)}
    assert get_dropped_columns(run_audit({**features, **leaks, "class": is_positive})) == set(leaks)


def test_audit_finds_leaks_that_each_cover_part_of_a_class():
    rng = np.random.default_rng(0)
    features, is_positive = generate_features(rng)
    reasons = rng.integers(0, 3, ROW_COUNT)
    leaks = {f"fee{index}": mask_values(rng.random(ROW_COUNT), is_positive & (reasons == index)) for index in range(3)}
    assert get_dropped_columns(run_audit({**features, **leaks, "class": is_positive})) == set(leaks)


def test_audit_reports_near_perfect_column_among_strong_valid_features():
    rng = np.random.default_rng(0)
    features = {f"x{index}": rng.normal(size=ROW_COUNT) for index in range(2)}
    is_positive = features["x0"] + features["x1"] + rng.normal(0, 0.2, ROW_COUNT) > 0
    closing_fee = mask_values(rng.random(ROW_COUNT), is_positive)
    run = run_audit({**features, "closing_fee": closing_fee, "class": is_positive})
    assert get_dropped_columns(run) == {"closing_fee"}


def test_audit_reports_near_perfect_continuous_column_among_strong_valid_features():
    rng = np.random.default_rng(0)
    features = {f"x{index}": rng.normal(size=ROW_COUNT) for index in range(2)}
    is_positive = features["x0"] + features["x1"] + rng.normal(0, 0.5, ROW_COUNT) > 0
    run = run_audit({**features, "refund": 8 * is_positive + rng.normal(size=ROW_COUNT), "class": is_positive})
    assert get_dropped_columns(run) == {"refund"}


@pytest.mark.parametrize(
    ("name", "positive"), [("iris", "none"), ("iris", "setosa"), ("wine", "none"), ("breast-cancer", "none")]
)
def test_audit_reports_no_leak_on_strong_valid_features(name, positive):
    run = workbench.audit(workbench.run(data=name, model="majority", set={"data.positive": positive}))
    assert not any(finding.is_leak for finding in run.audit)


@pytest.mark.parametrize(("name", "is_sorted"), [("hospital", False), ("centre_no", False), ("origin", True)])
def test_audit_checks_site_column_as_group(name, is_sorted):
    rng = np.random.default_rng(0)
    features, is_positive = generate_features(rng)
    sites = rng.choice(4, ROW_COUNT, p=[0.45, 0.3, 0.15, 0.1])
    values = [f"town {site}" for site in np.sort(sites)] if is_sorted else sites
    run = run_audit({**features, name: values, "class": is_positive})
    (finding,) = [finding for finding in run.audit if finding.check == "group"]
    assert finding.column == name and finding.score > 0.6 and not finding.is_leak


def test_audit_reports_leak_when_features_only_identify_site():
    rng = np.random.default_rng(0)
    sites = rng.integers(0, 4, ROW_COUNT)
    features = {f"x{site}": (sites == site) * 5 + rng.normal(size=ROW_COUNT) for site in range(4)}
    is_positive = rng.random(ROW_COUNT) < np.array([0.08, 0.92, 0.08, 0.92])[sites]
    run = run_audit({**features, "hospital": [f"h{site}" for site in sites], "class": is_positive})
    assert get_suggested_options(run) == {"split.group": "hospital"}


def test_audit_stored_by_version_0_3_opens(run_cli):
    run = workbench.run(data="iris", model="majority")
    finding = {"check": "alone", "column": "refund", "score": 0.99, "score_before": 1.0, "alarm": True}
    finding |= {"remedy": {"data.ignore": "refund"}, "in_force": False, "same_as": ""}
    (get_run_directory(run.id).path / "audit.json").write_text(json.dumps([finding]))
    assert "refund alone 0.99" in run_cli("runs", "show", "last").stderr
