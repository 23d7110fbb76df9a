"""Validation of model files and runs that have valid checksums but inconsistent arrays."""

import io
import json
import zipfile
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import workbench
from workbench.core.arrays import to_csr
from workbench.experiments.storage.codec import Codec, CorruptFileError
from workbench.experiments.storage.validation.arrays import check_csr
from workbench.models.solvers.neighbors import NeighborIndex

TEXT_ONLY_OPTIONS = {"data.text": "review", "data.ignore": "*"}
COUNT_FIELDS = ["pipeline.class_counts", "ranked-member.votes"]  # for which any positive number is consistent
MODEL_CASES = {
    "tree": ("tree", {}),
    "forest": ("random-forest", {"model.trees": 3}),
    "boosting": ("gradient-boosting", {"model.trees": 3}),
    "dense knn": ("knn", {}),
    "sparse knn": ("knn", TEXT_ONLY_OPTIONS),
    "dense svm": ("svm", {}),
    "sparse svm": ("svm", TEXT_ONLY_OPTIONS),
    "naive bayes": ("naive-bayes", {"model.calibrate": "isotonic"}),
    "logistic": ("logistic", {"model.C": 1, "features.interactions": True, "features.select": 4}),
    "majority": ("majority", {}),
    "auto": ("auto", {"model.seconds": 1}),
}


def train_model(model, options=None):
    """Run `model` on a generated rows.csv, write m.model and new.csv, and return the run."""
    rng = np.random.default_rng(0)
    labels = np.arange(90) % 3
    frame = pl.DataFrame(
        {
            "age": pl.Series(rng.normal(40, 10, 90) + 10 * labels).scatter([3, 4, 50], None),
            "height": rng.normal(170, 10, 90),
            "color": rng.choice(["red", "green", "blue"], 90),
            "review": [
                f"{['dull', 'fine', 'great'][label]} {rng.choice(['film', 'plot', 'cast'])}" for label in labels
            ],
            "y": np.array(["a", "b", "c"])[labels],
        }
    )
    frame.write_csv("rows.csv")
    frame.drop("y").head(9).write_csv("new.csv")
    defaults = {"data.label": "y", "data.ignore": "review", "split.kind": "holdout"}
    run = workbench.run(data="rows.csv", model=model, set=defaults | (options or {}))
    workbench.export(run, "m.model", form="model")
    return run


def find_array_members(archive):
    """Return the name of the first member of `archive` that stores each array field, keyed by `tag.field`."""
    members = {}

    def visit_node(node, field, prefix):
        match node:
            case {"array": int(index)}:
                members.setdefault(field, f"{prefix}{index}")
            case {"kind": tag, "fields": fields}:
                for name, child in fields.items():
                    visit_node(child, f"{tag}.{name}", prefix)
            case {"csr": [arrays, _]}:
                for name, child in zip(("data", "indices", "indptr"), arrays, strict=True):
                    visit_node(child, f"{field}.{name}", prefix)
            case dict():
                visit_node(list(node.values()), field, prefix)
            case list():
                for child in node:
                    visit_node(child, field, prefix)

    for name in archive:
        if name.endswith("tree"):
            visit_node(json.loads(archive[name].tobytes()), "", name.removesuffix("tree"))
    return members


def generate_mutations(array):
    """Yield a description and an inconsistent copy of `array` for each kind of corruption."""
    if not array.ndim or not array.size:
        return
    yield "truncated", array[:-1]
    yield "extended", np.concatenate([array, array[-1:]])
    yield "extra axis", array[..., None]
    yield "strings", array.astype(str)
    if array.ndim == 2:
        yield "narrowed", array[:, :-1]
    if array.dtype.kind == "i":
        yield "fractional", array + 0.5
        for value in (2**30, -7):
            mutated = array.astype(np.int64)
            mutated.flat[0] = value
            yield f"index {value}", mutated


def replace_member(content, member, array):
    """Return the zip file `content` with `array` as its `member`, and valid checksums."""
    serialized = io.BytesIO()
    output = io.BytesIO()
    np.save(serialized, array)
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(output, "w") as target:
        for name in source.namelist():
            target.writestr(name, serialized.getvalue() if name == f"{member}.npy" else source.read(name))
    return output.getvalue()


@pytest.mark.parametrize("case", MODEL_CASES)
def test_predict_rejects_each_inconsistent_array_that_it_uses(case, run_cli, write_file):
    train_model(*MODEL_CASES[case])
    content = Path("m.model").read_bytes()
    archive = np.load(io.BytesIO(content))
    expected = run_cli("predict", "m.model", "new.csv")
    assert expected.exit_code == 0, expected.stderr

    rejected = []
    accepted = []
    for field, member in find_array_members(archive).items():
        for description, mutated in generate_mutations(archive[member]):
            write_file("m.model", replace_member(content, member, mutated))
            result = run_cli("predict", "m.model", "new.csv")
            if result.exit_code == 2 and "is corrupt" in result.stderr:
                rejected.append(field)
            elif (result.exit_code, result.stdout) != (0, expected.stdout):
                accepted.append((field, description))
    assert rejected
    assert set(accepted) <= set(product(COUNT_FIELDS, ["fractional", f"index {2**30}"]))


@pytest.mark.parametrize(("model", "child"), [("tree", 0), ("tree", 10**6), ("random-forest", 0)])
def test_predict_rejects_cycle_or_invalid_child_in_tree(model, child, run_cli, home):
    train_model(model)
    (fit_path,) = home.glob("runs/*/fits/*.npz")
    for source, path in (("m.model", Path("m.model")), ("last", fit_path)):
        content = path.read_bytes()
        archive = np.load(io.BytesIO(content))
        member = find_array_members(archive)["trees.children"]
        children = archive[member]
        children[0] = child
        path.write_bytes(replace_member(content, member, children))
        result = run_cli("predict", source, "new.csv")
        assert (result.exit_code, "is corrupt" in result.stderr) == (2, True), result.stderr


def test_codec_rejects_each_truncated_array_of_dataset_or_evaluation(home):
    train_model("majority")
    (run_directory,) = home.glob("runs/*/")
    checked_fields = set()
    for path in run_directory.rglob("*.npz"):
        content = path.read_bytes()
        archive = np.load(io.BytesIO(content))
        for field, member in find_array_members(archive).items():
            if field.startswith(("numbers.", "categories.", "labels.", "target.", "outcome.", "held-out.rows")):
                path.write_bytes(replace_member(content, member, archive[member][:-1]))
                with pytest.raises(CorruptFileError):
                    Codec(run_directory / "shared").load(path)
                checked_fields.add(field)
        path.write_bytes(content)
    assert checked_fields >= {"outcome.scores", "target.codes", "held-out.rows"}


def test_check_csr_rejects_decreasing_indptr():
    with pytest.raises(ValueError, match="indptr is not sorted"):
        check_csr(np.ones(3), np.arange(3), np.array([0, 3, 1, 3]), (3, 3))


def test_neighbor_index_rejects_wrong_feature_count():
    with pytest.raises(ValueError, match="queries have 9 features, but the index has 3"):
        NeighborIndex(to_csr(np.eye(3)), is_cosine=True).find_neighbors(to_csr(np.eye(9)), 1)
