"""Generators of tables and documents of any size, and their writers for every supported file format."""

import gzip
from pathlib import Path


def make_table(row_count, n_features=20, n_classes=2):
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(row_count)
    y = rng.integers(n_classes, size=row_count)
    x = (
        rng.normal(size=(row_count, n_features)) + 2 * rng.normal(size=(n_classes, n_features))[y] / n_features**0.5
    ).round(4)
    return pl.DataFrame(x, [f"x{index}" for index in range(n_features)]).with_columns(
        label=pl.format("c{}", pl.Series(y))
    )


def make_documents(row_count, length, n_classes=4):
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(row_count)
    words = pl.Series(["".join(letters) for letters in rng.choice(list("aeioubcdglmnrst"), (30_000, 7))])
    y = rng.integers(n_classes, size=row_count)
    word_indices = rng.zipf(1.2, (row_count, length)) + y[:, None] * (rng.random((row_count, length)) < 0.1) * 500
    text = words.gather(word_indices.ravel() % len(words)).reshape((row_count, length)).arr.join(" ")
    return pl.DataFrame({"text": text}).with_columns(label=pl.format("c{}", pl.Series(y)))


def write_arff(frame, path):
    attributes = "".join(f"@attribute {name} numeric\n" for name in frame.columns[:-1])
    header = f"@relation generated\n{attributes}@attribute label {{c0,c1}}\n@data\n"
    path.write_text(header + frame.write_csv(include_header=False))


def write_svmlight(frame, path):
    import polars as pl

    entries = [pl.format(f"{index}:{{}}", name) for index, name in enumerate(frame.columns[:-1], 1)]
    path.write_text("\n".join(frame.select(pl.concat_str("label", *entries, separator=" ")).to_series()))


def write_matlab(frame, path):
    from scipy.io import savemat

    savemat(path, {"X": frame.drop("label").to_numpy(), "Y": (frame["label"] == "c1").to_numpy() * 1})


def write_text_directory(frame, path):
    for number, (text, label) in enumerate(frame.rows()):
        (path / label).mkdir(parents=True, exist_ok=True)
        (path / label / f"{number}.txt").write_text(text)


WRITERS = {
    "csv": lambda frame, path: frame.write_csv(path),
    "csv.gz": lambda frame, path: path.write_bytes(gzip.compress(frame.write_csv().encode(), 1)),
    "parquet": lambda frame, path: frame.write_parquet(path),
    "jsonl": lambda frame, path: frame.write_ndjson(path),
    "xlsx": lambda frame, path: frame.write_excel(path),
    "arff": write_arff,
    "svm": write_svmlight,
    "mat": write_matlab,
}


def write_generated_files(directory: Path) -> dict[str, Path]:
    """Write a file of each format and shape to `directory`, and return their paths by description."""
    directory.mkdir()
    specifications = {
        f"{row_count:,} rows, {suffix}": (make_table(row_count), write, suffix)
        for row_count in (500, 100_000)
        for suffix, write in WRITERS.items()
    } | {
        "2,000 columns": (make_table(3_000, 2_000), WRITERS["csv"], "csv"),
        "100 classes": (make_table(20_000, 30, 100), WRITERS["csv"], "csv"),
        "long documents": (make_documents(1_000, 5_000), WRITERS["csv"], "csv"),
        "10,000 text files": (make_documents(10_000, 100), write_text_directory, "texts"),
    }
    paths = {
        name: directory / f"generated{index}.{suffix}"
        for index, (name, (_, _, suffix)) in enumerate(specifications.items())
    }
    for name, (frame, write, _) in specifications.items():
        write(frame, paths[name])
    return paths
