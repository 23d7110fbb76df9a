"""Benchmarks of reading large files and counting their terms."""

import shutil
from functools import partial

from benchmarks.generated_files import make_table
from benchmarks.job import Job, compare_within, get_scratch_path, time_call


def write_stories():
    import polars as pl

    import workbench

    dataset = workbench.survey("rcv1-demo", set={"data.size": 800_000, "data.format": "rcv1-demo"}).dataset
    stories = pl.DataFrame(
        {"id": dataset.ids, "text": dataset.text_columns[0].documents, "topics": dataset.labels.to_series()}
    )
    get_scratch_path("rcv1").mkdir()
    csv_options = {"include_header": False, "quote_style": "never"}
    stories.select(pl.format(".I {}\n.W\n{}\n", "id", "text")).write_csv(
        get_scratch_path("rcv1/generated_tokens.dat"), **csv_options
    )
    pairs = stories.with_columns(pl.col("topics").str.split(" ")).explode("topics")
    pairs.select(pl.format("{} {} 1", "topics", "id")).write_csv(
        get_scratch_path("rcv1/generated.qrels"), **csv_options
    )


def time_workbench_stories():
    import workbench
    from workbench.core.progress import Progress
    from workbench.preprocessing.base import FitContext
    from workbench.preprocessing.column_transformer import fit_column_transformer

    def read_and_vectorize():
        survey = workbench.survey(get_scratch_path("rcv1"))
        weights = fit_column_transformer(survey.dataset.columns, survey.features, FitContext(progress=Progress(2)))[1]
        return [*weights.shape, weights.nnz]

    shutil.rmtree(get_scratch_path("cache"), ignore_errors=True)
    workbench.catalog()
    return time_call(read_and_vectorize)


def time_sklearn_stories():
    from sklearn.feature_extraction.text import TfidfVectorizer

    def read_and_vectorize():
        with get_scratch_path("rcv1/generated_tokens.dat").open() as file:
            texts = (line for line in file if line.strip() and not line.startswith("."))  # streamed, to spare memory
            weights = TfidfVectorizer(analyzer=str.split, sublinear_tf=True).fit_transform(texts)
        return [*weights.shape, weights.nnz]

    return time_call(read_and_vectorize)


def write_texts():
    import polars as pl

    import workbench

    stories = workbench.survey("reuters").dataset.text_columns[0].documents
    passages = stories.str.extract_all(r"(\S+\s+){1,15}").explode().drop_nulls()
    pl.DataFrame({"text": passages.head(100_000)}).write_parquet(get_scratch_path("texts.parquet"))


def time_workbench_ngrams():
    import polars as pl

    from workbench.core.columns import TextColumn
    from workbench.core.progress import Progress
    from workbench.preprocessing import FeatureConfig
    from workbench.preprocessing.base import FitContext
    from workbench.preprocessing.column_transformer import fit_column_transformer

    shutil.rmtree(get_scratch_path("cache"), ignore_errors=True)
    text = TextColumn("text", pl.read_parquet(get_scratch_path("texts.parquet"))["text"])
    features = FeatureConfig.from_options("features", {"ngrams": "1-2", "chars": "2-4", "min_df": 2})
    return time_call(lambda: fit_column_transformer([text], features, FitContext(progress=Progress(2)))[1].shape)


def time_sklearn_ngrams():
    import polars as pl
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_union

    texts = pl.read_parquet(get_scratch_path("texts.parquet"))["text"].to_list()
    union = make_union(
        TfidfVectorizer(token_pattern=r"\w+", ngram_range=(1, 2), sublinear_tf=True, min_df=2),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True, min_df=2),
    )
    return time_call(lambda: union.fit_transform(texts).shape)


def write_table(row_count):
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)
    numbers = {f"x{n}": rng.normal(size=row_count).round(5) for n in range(20)}
    words = {
        name: pl.Series(["north", "south", "east", "west"]).gather(rng.integers(4, size=row_count))
        for name in ("region", "y")
    }
    pl.DataFrame(numbers | words).write_csv(get_scratch_path("table.csv"))
    make_table(50).write_csv(get_scratch_path("small.csv"))


def write_shapes():
    for name, shape in {"wide": (200, 10_000), "tall": (200_000, 10), "small": (50, 10)}.items():
        make_table(*shape).write_csv(get_scratch_path(f"{name}.csv"))


def time_workbench_table(name="table.csv"):
    import workbench

    workbench.survey(get_scratch_path("small.csv"))  # loads the reader
    return time_call(lambda: [len(workbench.survey(get_scratch_path(name)).dataset)])


def time_polars_table():
    import polars as pl

    return time_call(lambda: [len(pl.read_csv(get_scratch_path("table.csv")))])


JOBS = [
    Job(
        "stories-800000",
        time_workbench_stories,
        time_sklearn_stories,
        compare_within("shape and non-zeros", 0),
        write_stories,
    ),
    Job(
        "ngrams-100000",
        time_workbench_ngrams,
        time_sklearn_ngrams,
        lambda shape, peer_shape: f"{shape} against {peer_shape}",
        write_texts,
    ),
    Job(
        "csv-wide",
        partial(time_workbench_table, "wide.csv"),
        partial(time_workbench_table, "tall.csv"),
        lambda *_: "",
        write_shapes,
    ),
    Job("csv-20mb", time_workbench_table, time_polars_table, compare_within("rows", 0), lambda: write_table(112_000)),
    Job(
        "csv-200mb", time_workbench_table, time_polars_table, compare_within("rows", 0), lambda: write_table(1_120_000)
    ),
]
