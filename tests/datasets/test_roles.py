"""Inference of column roles, and their effect on features, splits and predictions."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from driving import run_app
from tables import make_gaussian_csv, save_csv

import workbench
from workbench.experiments.config.resolved_defaults import add_resolved_defaults

INDICES = np.arange(120)
RNG = np.random.default_rng(0)
SHUFFLED_INDICES = RNG.permutation(INDICES)
TIMESTAMPS = [datetime(2021, 1, 3, 13, 5) + timedelta(days=3 * index) for index in range(120)]


def infer_role(name, values, **options):
    """Return the inferred role of a column `name` with `values`, in a table of Gaussian noise."""
    columns = workbench.table(workbench.survey(make_gaussian_csv(120, **{name: values}), set=options), "columns")
    return columns.filter(column=name)["type"].item()


def compute_auc(data, **options):
    return workbench.table(workbench.run(data=data, set=options), "summary")["auc_mean"].item()


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("patient_no", 1_000 + SHUFFLED_INDICES * 37, "id"),
        ("id_str", 10**18 + SHUFFLED_INDICES * 10**9, "id"),
        ("customerID", [f"{index}-AB" for index in SHUFFLED_INDICES], "id"),
        ("anything", np.cumsum(RNG.integers(1, 9, 120)), "id"),
        ("anything", SHUFFLED_INDICES, "id"),
        ("who", [f"Ann{chr(97 + index % 26)} Lee{chr(97 + index // 26)}" for index in INDICES], "id"),
        ("salary", RNG.choice(10**6, 120, replace=False), "number"),
        ("body_mass_index", RNG.normal(25, 3, 120).round(2), "number"),
        ("number_of_visits", INDICES % 7, "number"),
        ("patient_id", SHUFFLED_INDICES // 4, "group"),
        ("Subject", [f"S{index // 6}" for index in INDICES], "group"),
        ("subject", [("maths", "art", "music")[index % 3] for index in INDICES], "category"),
        ("store_id", 100 + SHUFFLED_INDICES % 9, "category"),
        ("zip", 10_000 + SHUFFLED_INDICES % 9, "category"),
        ("area", [f"{index % 9:05}" for index in SHUFFLED_INDICES], "category"),
        ("ticket", [f"PC {index % 30}" if index % 3 == 0 else str(500 + index % 40) for index in INDICES], "category"),
        ("ticked", [("1,2", "2,3", "3", "1,3")[index % 4] for index in INDICES], "category"),
        ("dose", ["not given" if index % 5 == 0 else f"{index / 7:.2f}" for index in INDICES], "number"),
        ("version", [f"1.{index % 4}.{index % 7}" for index in INDICES], "category"),
        ("order_date", 44_000 + SHUFFLED_INDICES, "date"),
    ],
    ids=range(20),
)
def test_role_is_inferred_from_name_and_values(name, values, expected):
    assert infer_role(name, values) == expected


def test_unknown_id_is_group_if_its_rows_share_class():
    data = save_csv(lesion_id=INDICES // 4, x=RNG.normal(size=120), y=INDICES // 4 % 2)
    assert workbench.survey(data).dataset.groups.name == "lesion_id"
    assert infer_role("lesion_id", INDICES // 12) == "category"


@pytest.mark.parametrize(
    "date_format",
    ["%Y-%m-%dT%H:%M:%SZ", "%Y/%m/%d %H:%M", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d.%m.%Y %H:%M", "%d %b %Y %H:%M", "%B %d, %Y %H:%M",
     "%d-%b-%y %H:%M", "%a %b %d %H:%M:%S +0000 %Y", "%A, %d %B %Y at %H:%M", "%Y-%m-%d %H:%M:%S.000+02:00"],
)  # fmt: skip
def test_date_formats_parse_to_same_timestamps(date_format):
    dataset = workbench.survey(
        make_gaussian_csv(120, seen=[timestamp.strftime(date_format) for timestamp in TIMESTAMPS])
    ).dataset
    assert dataset.columns[1].to_datetime_series().to_list() == TIMESTAMPS


@pytest.mark.parametrize("number", [44_199, 20_210_103, 1_609_632_000, 1_609_632_000_000])
def test_serial_numbers_and_unix_times_parse_as_dates(number):
    dataset = workbench.survey(make_gaussian_csv(120, seen=[number] * 120), set={"data.dates": "seen"}).dataset
    assert dataset.columns[1].to_datetime_series()[0] == datetime(2021, 1, 3)


def test_ambiguous_dates_are_ignored_until_day_first_is_set():
    values = [f"{1 + index % 12:02}/{1 + index % 5:02}/2020" for index in INDICES]
    assert infer_role("seen", values) == "left out"
    assert "data.day_first" in workbench.warnings(workbench.survey("t.csv"))[0]
    assert infer_role("seen", values, **{"data.day_first": True}) == "date"


def test_date_parser_applies_training_order_to_new_rows():
    data = save_csv(
        seen=[timestamp.strftime("%d/%m/%Y") for timestamp in TIMESTAMPS],
        x=RNG.normal(size=120),
        y=[timestamp.weekday() > 4 for timestamp in TIMESTAMPS],
    )
    assert compute_auc(data) > 0.95
    prediction = workbench.predict("last", save_csv("new.csv", seen=["02/01/2021", "01/02/2021"], x=[0, 0])).table
    assert prediction["p_true"][0] > 0.5 > prediction["p_true"][1]


@pytest.mark.parametrize(
    ("days", "components"), [(1, ""), (6, "hour"), (90, "hour weekday"), (400, "hour month weekday")]
)
def test_date_component_is_feature_only_if_range_covers_its_cycle(days, components):
    seen = [TIMESTAMPS[0] + timedelta(days=days * fraction) for fraction in RNG.random(120)]
    run = workbench.run(data={"seen": seen, "x": RNG.normal(size=120), "y": INDICES % 2}, set={"model.C": 1})
    names = run.fits[0].evaluation.pipeline.encoder.features.names
    assert sorted({name.split()[1].partition("=")[0] for name in names if name != "x"}) == components.split()


def test_missing_indicator_is_feature():
    data = save_csv(
        dose=pl.Series(RNG.normal(size=120)).scatter(INDICES[::2], None), x=RNG.normal(size=120), y=INDICES % 2
    )
    assert compute_auc(data) == 1
    assert compute_auc(data, **{"features.missing": False}) < 0.7


@pytest.mark.parametrize(
    ("values", "class_count"),
    [
        (["038", "38", "250.1", "250.10"], 4),
        (["AA", "Aa", "aa"], 3),
        (["AABB", "AaBb", "aabb"], 3),
        (["A", "a", "b"], 3),
        (["Yes"] * 5 + ["YES", "No"], 2),
        (["1", "1.0", "0"], 2),
    ],
)
def test_label_parser_merges_only_equivalent_classes(values, class_count):
    assert (
        len(workbench.survey(save_csv(x=RNG.normal(size=10 * len(values)), label=values * 10)).dataset.labels.classes)
        == class_count
    )


def test_default_label_column_is_reported_and_prompted(run_cli):
    data = save_csv(x=INDICES % 31 / 2, y=INDICES % 5, colour=["red", "green"] * 60)
    result = run_cli("run", "--data", data)
    assert "colour = green" in result.stdout and "data.label can select y" in result.stderr

    async def run_scenario(user):
        await user.wait_for_text("Which column of t.csv")
        await user.press_keys("2")
        await user.wait_until(lambda: user.app.workspace.draft.edits == {"data.label": "y"})

    run_app(run_scenario, data)


def test_unlabeled_test_file_falls_back_to_cross_validation():
    pl.read_csv(make_gaussian_csv(40)).drop("y").write_csv("contest.csv")
    run = workbench.run(data="t.csv", set={"data.test": "contest.csv"})
    assert len(run.fits) == 5 and "workbench predict last" in workbench.warnings(run)[0]
    assert workbench.run(workbench.from_toml(run.experiment)).reused == 5


def test_predict_copies_columns_computes_metrics_and_flags_unfamiliar_rows():
    data = save_csv(
        OrderId=INDICES,
        ward=["east", "west", "north"] * 40,
        x=RNG.normal(size=120),
        label=(INDICES % 3 == 0).astype(int),
    )
    workbench.run(data=data, set={"data.categorical": "ward"})
    new_path = save_csv(
        "new.csv",
        note=["=a", "007", "c", "d"],
        OrderId=[7, 8, 9, 10],
        ward=["east", "west", "west", "moon"],
        x=[0] * 4,
        label=[1, 0, 1, None],
    )
    prediction = workbench.predict("last", new_path, keep="note")
    assert prediction.table.select("id", "note", "actual", "unfamiliar").row(1) == ("8", "007", "0", False)
    assert (prediction.table["unfamiliar"][3], prediction.metrics["accuracy"]) == (True, pytest.approx(2 / 3))


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("tweetid", 10**9 + SHUFFLED_INDICES * 10**5, "id"),
        ("amount_paid", RNG.choice(10**6, 120, replace=False), "number"),
        ("price_index", RNG.choice(10**6, 120, replace=False), "number"),
        ("code_size", RNG.choice(10**6, 120, replace=False), "number"),
        ("days_since_created", 12_000 + SHUFFLED_INDICES % 50, "number"),
        ("patient_nbr", SHUFFLED_INDICES // 4, "group"),
        ("USUBJID", [f"01-{index // 4}" for index in INDICES], "group"),
    ],
)
def test_role_inference_uses_all_words_of_column_name(name, values, expected):
    assert infer_role(name, values) == expected


@pytest.mark.parametrize(
    ("id_columns", "expected"),
    [
        ({"subject_id": INDICES // 12, "session": INDICES % 12}, "subject_id"),
        ({"subject_id": INDICES // 6, "session_id": INDICES % 6}, "subject_id"),
        ({"subject_id": INDICES // 3, "household_id": INDICES // 6}, "household_id"),
        ({"email": [f"ann{index // 6}@example.org" for index in INDICES]}, "email"),
    ],
)
def test_group_column_is_outermost_subject_id(id_columns, expected):
    data = save_csv(**id_columns, x=RNG.normal(size=120), y=INDICES // 12 % 2)
    assert workbench.survey(data).dataset.groups.name == expected


def test_label_copy_with_missing_values_is_ignored():
    data = save_csv(
        x=RNG.normal(size=120), copy=["uvw"[index % 3] if index % 7 else None for index in INDICES], y=INDICES % 3
    )
    assert workbench.survey(data).dataset.column_schemas[1].note == "a copy of 'y'"


def test_label_column_as_group_raises_error():
    with pytest.raises(workbench.InputError, match="'y' is the class column"):
        workbench.survey(make_gaussian_csv(120, colour=INDICES % 2), set={"split.group": "y"})


def test_single_url_column_is_text():
    assert (
        compute_auc(
            save_csv(
                url=[f"http://{('shop', 'login')[index % 2]}.example/{index}" for index in INDICES], label=INDICES % 2
            )
        )
        > 0.95
    )


def test_equal_length_sentences_are_not_split_on_spaces():
    data = save_csv(text=[f"this is not very {index % 2} at all {index}" for index in INDICES], label=["a;b", "a"] * 60)
    assert workbench.survey(data).dataset.labels.classes == ("a", "b")


@pytest.mark.parametrize(
    ("values", "classes"),
    [
        (["a;b", "b;c", "a;c"], ("a", "b", "c")),
        (["art|film", "sport|golf"], ("art|film", "sport|golf")),
        (["0|0", "0|1", "1|1"], ("0|0", "0|1", "1|1")),
        (["high", "high", "high.", "low"], ("high", "low")),
    ],
)
def test_label_parser_distinguishes_tags_from_single_classes(values, classes):
    data = save_csv(x=RNG.normal(size=10 * len(values)), label=values * 10)
    assert workbench.survey(data).dataset.labels.classes == classes


def test_duplicate_low_precision_rows_stay_in_one_fold():
    row_indices = np.r_[INDICES, INDICES[:10]]
    values = {name: RNG.integers(0, 50, 120)[row_indices] for name in "abc"}
    run = workbench.run(data=save_csv(**values, y=row_indices % 2))
    assert "Duplicate rows are kept on the same side of each split: 10." in workbench.warnings(run)


def test_predict_notes_unreadable_dates_and_accepts_headerless_file(write_file):
    data = save_csv(
        id=INDICES,
        seen=[timestamp.strftime("%d/%m/%Y") for timestamp in TIMESTAMPS],
        x=INDICES % 7 / 2,
        y=["no", "yes"] * 60,
    )
    run = workbench.run(data=data, set={"split.kind": "holdout"})
    prediction = workbench.predict(
        run, write_file("new.csv", "row_id,id,seen,x,y\n1,7,02/25/2021,1,0\n2,8,,1,1\n"), keep="id"
    )
    assert prediction.table["id"].to_list() == ["7", "8"]
    assert "Rows whose 'seen' is no date as training wrote them, taken as missing: 1." in prediction.notes
    assert "The file is not scored: 'y' holds none of the classes no, yes." in prediction.notes
    expected_table = workbench.predict(run, data).table
    for frame in (pl.read_csv(data), pl.read_csv(data).drop("y")):
        frame.write_csv("bare.csv", include_header=False)
        assert workbench.predict(run, "bare.csv").table["score"].equals(expected_table["score"])


def test_migrated_run_disables_group_copies_if_any_fold_did():
    settings = [{"data.source": "iris", "split.group_copies": value} for value in (None, False, None)]
    assert add_resolved_defaults(workbench.configure(data="iris"), settings).values["split.group_copies"] is False


def test_unnamed_datetime_index_is_time_column():
    frame = pd.DataFrame({"x": RNG.normal(size=120), "y": INDICES // 15 % 2}, index=pd.DatetimeIndex(TIMESTAMPS))
    run = workbench.run(data=frame, model="naive-bayes")
    assert run.fits[0].params["split.time"] == "index"
    assert len(workbench.predict(run, frame).table) == 120
