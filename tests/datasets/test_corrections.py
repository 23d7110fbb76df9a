"""Application of a label corrections file to a dataset."""

import pytest

import workbench

PETS_CSV = "id,weight,label\n" + "".join(
    f"{row_id:03},{row_id % 7}.5,{('cat', 'dog', 'hen')[row_id % 3]}\n" for row_id in range(1, 31)
)


@pytest.fixture
def load_corrected_dataset(write_file):
    def load_dataset(content, source=PETS_CSV, **settings):
        options = {"data.corrections": write_file("fixes.csv", content), **settings}
        return workbench.survey(write_file("pets.csv", source), set=options).dataset

    return load_dataset


def get_labels_by_id(dataset):
    return dict(zip(dataset.ids, dataset.labels.to_series(";"), strict=True))


@pytest.mark.parametrize(
    "content",
    [
        "id,label\n001,cat\n002,\n",
        "\ufeffID;Label\r\n001;cat\r\n\r\n002;\r\n",
        "label,why,id\n Cat ,a typo,001\n,blurred,002\n",
        "id,label\n1,cat\n2,\n",  # as a spreadsheet saves the ids
        "id,label\n001,cat\n002,\n001,cat\n",
        "id,label,was\n001,cat,dog\n002,,hen\n003,cat,cat\n",
    ],
)
def test_corrections_replace_label_and_drop_row(load_corrected_dataset, content):
    labels = get_labels_by_id(load_corrected_dataset(content))
    assert (labels["001"], "002" in labels, labels["004"], len(labels)) == ("cat", False, "dog", 29)


def test_empty_corrections_keep_fingerprint(load_corrected_dataset):
    assert load_corrected_dataset("id,label\n").fingerprint == workbench.survey("pets.csv").dataset.fingerprint


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,label\n099,cat\n", "no row with the id '099'"),
        ("id,label\n001,cat\n001,hen\n", "id '001' is given two different labels"),
        ("id,label\n001,cta\n", "for id '001', there is no class 'cta'"),
        ("id,label\n,cat\n", "a line has no id"),
        ("row,class\n001,cat\n", "needs the header id,label"),
        ("id,label,was\n001,cat,hen\n", "was 'hen' when it was reviewed, but is 'dog'"),
        ("id,label\n" + "".join(f"{row_id},\n" for row_id in range(1, 31)), "drops every row"),
        ("id,label\n" + "".join(f"{row_id},cat\n" for row_id in range(1, 31)), "fewer than two classes"),
    ],
    ids=range(8),
)
def test_invalid_corrections_error_names_cause(load_corrected_dataset, content, message):
    with pytest.raises(workbench.InputError, match=message) as error_info:
        load_corrected_dataset(content)
    assert error_info.value.key == "data.corrections"


def test_missing_corrections_file_raises_error():
    with pytest.raises(workbench.InputError, match="no file"):
        workbench.survey("iris", set={"data.corrections": "nowhere.csv"})


def test_ambiguous_id_raises_error(load_corrected_dataset):
    with pytest.raises(workbench.InputError, match=r"2 rows of pets\.csv have the id '1'"):
        load_corrected_dataset("id,label\n1,cat\n", PETS_CSV + "01,2.5,hen\n")


def test_class_without_rows_is_removed(load_corrected_dataset):
    assert load_corrected_dataset("id,label\n031,dog\n", PETS_CSV + "031,2.5,dgo\n").labels.classes == (
        "cat",
        "dog",
        "hen",
    )


def test_corrections_replace_all_tags_of_row(load_corrected_dataset):
    source = PETS_CSV.replace("hen", "cat;hen")
    labels = get_labels_by_id(
        load_corrected_dataset("id,label\n001,hen; dog\n002,;\n", source, **{"data.label_separator": ";"})
    )
    assert (labels["001"], labels["002"], labels["005"]) == ("dog;hen", "", "cat;hen")


def test_changed_corrections_prevent_fit_reuse(write_file):
    def count_reused_fits(content):
        options = {"data.corrections": write_file("fixes.csv", content), "split.kind": "holdout"}
        return workbench.run(data="iris", model="naive-bayes", set=options).reused

    assert [count_reused_fits(f"id,label\n{name},virginica\n") for name in (1, 1, 2)] == [0, 1, 0]
