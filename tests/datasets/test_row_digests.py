"""Matching of corrections to rows by digest after the source has changed."""

import pytest

import workbench
from workbench.datasets.row_digests import RowDigests

HEADER = "size,weight,color,label"
ROWS = [
    f"{n * 7 % 31}.5,{n * 3 % 11}.25,{('red', 'blue')[n % 4 // 2]},{('no', 'yes')[n % 5 == 0]}" for n in range(1, 31)
]


@pytest.fixture
def load_dataset(write_file):
    def write_and_load(rows, header=HEADER, **settings):
        return workbench.survey(write_file("source.csv", "\n".join([header, *rows]) + "\n"), set=settings).dataset

    return write_and_load


@pytest.fixture
def write_correction(write_file):
    def relabel_row(dataset, row_index):
        """Return the settings for a corrections file that changes row `row_index` from `no` to `yes`."""
        (digest,) = RowDigests(dataset).compute_digests([row_index])
        content = f"id,label,was,row_digest\n{dataset.ids[row_index]},yes,no,{digest}\n"
        return {"data.corrections": write_file("fixes.csv", content)}

    return relabel_row


@pytest.mark.parametrize(
    ("rows", "expected_id"),
    [(ROWS, "8"), (ROWS[1:], "7"), (["99.5,1.25,green,no", *ROWS], "9"), (ROWS[::-1], "23"), (ROWS[4:10], "4")],
    ids=["unchanged", "deleted", "inserted", "reversed", "shorter"],
)
def test_correction_follows_moved_row(rows, expected_id, load_dataset, write_correction):
    settings = write_correction(load_dataset(ROWS), 7)
    assert load_dataset(rows, **settings).corrections.ids.to_list() == [expected_id]


def test_correction_follows_row_when_column_is_also_added(load_dataset, write_correction):
    settings = write_correction(load_dataset(ROWS), 7)
    rows = [f"{index % 3}.5,{row}" for index, row in enumerate(ROWS[1:])]
    assert load_dataset(rows, f"extra,{HEADER}", **settings).corrections.ids.to_list() == ["7"]


def test_correction_applies_when_column_is_removed(load_dataset, write_correction):
    settings = write_correction(load_dataset(ROWS), 7)
    rows = [row.partition(",")[2] for row in ROWS]
    assert load_dataset(rows, "weight,color,label", **settings).corrections.ids.to_list() == ["8"]


def test_correction_follows_row_when_id_counter_is_regenerated(load_dataset, write_correction):
    def number_rows(rows):
        return [f"{index},{row}" for index, row in enumerate(rows)]

    settings = write_correction(load_dataset(number_rows(ROWS), f"id,{HEADER}"), 7)
    assert load_dataset(number_rows(ROWS[1:]), f"id,{HEADER}", **settings).corrections.ids.to_list() == ["6"]


def test_correction_follows_sparse_row(write_file, write_correction):
    lines = [f"{('no', 'yes')[n % 5 == 0]} 1:{n} {40 - n}:1\n" for n in range(1, 31)]
    lines = [line.replace("no", "0").replace("yes", "1") for line in lines]
    settings = write_correction(workbench.survey(write_file("rows.svm", "".join(lines))).dataset, 7)
    path = settings["data.corrections"]
    path.write_text(path.read_text().replace(",yes,no,", ",1,0,"))
    dataset = workbench.survey(write_file("rows.svm", "".join(lines[1:])), set=settings).dataset
    assert dataset.corrections.ids.to_list() == ["7"]


@pytest.mark.parametrize(
    ("rows", "header", "message"),
    [
        (ROWS[:7] + ROWS[8:], HEADER, "id '8' was edited or removed"),
        ([*ROWS[1:], ROWS[7]], HEADER, "2 rows of source.csv match its row_digest"),
        (ROWS[1:], "a,b,c,label", "differ too much"),
    ],
    ids=["removed", "ambiguous", "renamed"],
)
def test_correction_is_rejected_without_single_match(rows, header, message, load_dataset, write_correction):
    settings = write_correction(load_dataset(ROWS), 7)
    with pytest.raises(workbench.InputError, match=message):
        load_dataset(rows, header, **settings)


def test_correction_does_not_move_to_duplicate_with_other_id(load_dataset, write_correction):
    rows = [f"case-{index},{row}" for index, row in enumerate([*ROWS, ROWS[7]])]
    settings = write_correction(load_dataset(rows, f"id,{HEADER}"), 7)
    with pytest.raises(workbench.InputError, match="no row with the id 'case-7'"):
        load_dataset(rows[:7] + rows[8:], f"id,{HEADER}", **settings)


def test_lines_without_digest_are_rejected_after_shift(load_dataset, write_file):
    settings = {"data.corrections": write_file("fixes.csv", "id,label,was\n4,yes,no\n7,yes,no\n")}
    assert load_dataset(ROWS, **settings).corrections.change_count == 2
    with pytest.raises(workbench.InputError, match=r"row 4 was 'no'.*may have moved"):
        load_dataset(ROWS[1:], **settings)


def test_lines_without_digest_are_accepted_when_source_has_all_their_labels(load_dataset, write_file):
    settings = {"data.corrections": write_file("fixes.csv", "id,label,was\n5,yes,no\n10,yes,no\n")}
    assert load_dataset(ROWS, **settings).corrections.change_count == 0


def test_digest_encoding_is_stable(load_dataset):
    assert RowDigests(load_dataset(ROWS)).compute_digests([7]) == ["be45wkf5udy-cmxujqqamg3"]
