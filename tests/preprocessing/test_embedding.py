"""Tests of sentence embeddings, with the real encoder."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from conftest import skip_unless
from tables import save_csv

import workbench
from workbench.core.columns import TextColumn
from workbench.core.errors import Cancelled, InputError
from workbench.core.estimator import FeatureKind
from workbench.core.progress import Progress
from workbench.core.system.disk_cache import clear_cache, list_cache_entries
from workbench.preprocessing.text import embedding_cache
from workbench.preprocessing.text.embedding_cache import get_embeddings
from workbench.preprocessing.text.sentence_encoder import EncoderRuntime, SentenceModel
from workbench.reporting.views.prediction_rows import build_prediction_page
from workbench.tui.form_state import ExperimentDraft

ENCODER_NAME = "Xenova/all-MiniLM-L6-v2"
ANIMALS = ["dog", "cat", "horse", "sheep", "rabbit", "goat", "wolf", "lion", "tiger", "bear"]
VEHICLES = ["car", "bus", "truck", "train", "van", "tram", "taxi", "tractor", "scooter", "jeep"]


@cache
def try_load_model():
    """Return the real encoder, or the InputError that loading it raised."""
    try:
        return SentenceModel.from_name(ENCODER_NAME, Progress())
    except InputError as error:
        return error


@pytest.fixture
def model():
    result = try_load_model()
    skip_unless(isinstance(result, SentenceModel), f"needs {ENCODER_NAME}: {result}")
    return result


@pytest.fixture
def encoder_directory(model):
    from huggingface_hub import try_to_load_from_cache

    Path("encoder/onnx").mkdir(parents=True)
    for file_name in ("tokenizer.json", model.onnx_file):
        shutil.copy(try_to_load_from_cache(ENCODER_NAME, file_name), Path("encoder", file_name))
    return Path("encoder")


@pytest.fixture
def embedded_texts(model, monkeypatch):
    """Return a list that records each text passed to the encoder."""
    model.load_runtime(Progress())
    texts = []
    embed_text = EncoderRuntime.embed_text

    def record_and_embed(runtime, text):
        texts.append(text)
        return embed_text(runtime, text)

    monkeypatch.setattr(EncoderRuntime, "embed_text", record_and_embed)
    return texts


def make_column(*texts):
    return TextColumn("note", pl.Series(texts))


def run_experiment(encoder_name=ENCODER_NAME, overrides=None, **run_arguments):
    data = save_csv(note=[f"I saw a {word}" for word in ANIMALS + VEHICLES], y=["animal"] * 10 + ["vehicle"] * 10)
    options = {"data.text": "note", "features.embedding": str(encoder_name), "split.kind": "kfold"}
    return workbench.run(data=data, set=options | (overrides or {}), **run_arguments)


def test_embeddings_match_reference_cosine_similarities(model):
    column = make_column("The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium.")
    embeddings = get_embeddings(column, model)
    unquantized_similarities = np.array([[1, 0.666, 0.1046], [0.666, 1, 0.1411], [0.1046, 0.1411, 1]])
    assert embeddings @ embeddings.T == pytest.approx(unquantized_similarities, abs=0.03)
    assert np.linalg.norm(embeddings, axis=1) == pytest.approx(1)


def test_embedding_is_independent_of_batch_and_thread_count(model):
    texts = ["a red fox", "", "a big bus", "many words " * 5000, "外卖很好吃 🙂"]
    batch_embeddings = get_embeddings(make_column(*texts), model, Progress(jobs=3))
    clear_cache()
    single_embeddings = [get_embeddings(make_column(text), model, Progress())[0].tolist() for text in texts]
    assert single_embeddings == batch_embeddings.tolist()


def test_embedding_cache_embeds_each_text_once(model, embedded_texts):
    run_experiment(sweep={"features.ngrams": ["1", "1-2"]})
    assert len(embedded_texts) == 20
    embeddings = get_embeddings(make_column("new", "I saw a cat", "new"), model)
    assert embedded_texts[20:] == ["new"]
    assert embeddings[1].tolist() == model.load_runtime(Progress()).embed_text("I saw a cat").tolist()


def test_embedding_cache_rebuilds_corrupt_entry_and_respects_size_limit(model, monkeypatch):
    expected = get_embeddings(make_column("a fox"), model)
    (path,) = list_cache_entries()
    path.write_bytes(path.read_bytes()[:900])
    assert get_embeddings(make_column("a fox"), model).tolist() == expected.tolist()
    monkeypatch.setenv("WORKBENCH_CACHE_MB", "1")
    monkeypatch.setattr(EncoderRuntime, "embed_text", lambda self, text: expected[0])
    get_embeddings(make_column(*map(str, range(700))), model)
    assert list(list_cache_entries()) == [path]


def test_embedding_resumes_after_cancellation(model, embedded_texts, monkeypatch):
    class CancellingProgress(Progress):
        def report_stage(self, stage, fraction_done=None):
            if (stage, fraction_done) == ("embedding note", 0.5):
                self.cancel_event.set()
            super().report_stage(stage, fraction_done)

    monkeypatch.setattr(embedding_cache, "_BATCH_SIZE", 5)
    with pytest.raises(Cancelled):
        get_embeddings(make_column(*ANIMALS), model, CancellingProgress())
    assert len(embedded_texts) == 5
    get_embeddings(make_column(*ANIMALS), model, Progress())
    assert sorted(embedded_texts) == sorted(ANIMALS)


def test_predict_generalizes_to_unseen_words(model):
    run_experiment()
    predictions = workbench.predict("last", save_csv("new.csv", note=["I saw a donkey", "I saw a motorbike"])).table
    assert predictions["predicted"].to_list() == ["animal", "vehicle"]


def test_embedding_features_are_not_scaled(model):
    encoder = run_experiment().fits[0].evaluation.pipeline.encoder
    row = encoder.transform([make_column("a cat")]).toarray()[0]
    is_embedding = encoder.features.kinds == FeatureKind.EMBEDDING
    assert row[is_embedding].tolist() == get_embeddings(make_column("a cat"), model)[0].tolist()


def test_naive_bayes_ignores_embeddings(model):
    scores_with_encoder = run_experiment(ENCODER_NAME, model="naive-bayes").fits[0].evaluation.scores
    scores_without_encoder = run_experiment("none", model="naive-bayes").fits[0].evaluation.scores
    assert scores_with_encoder.tolist() == scores_without_encoder.tolist()


def test_explanation_sums_embedding_into_one_contribution(model):
    run = run_experiment(overrides={"split.kind": "holdout", "data.positive": "vehicle"})
    fit = run.fits[0]
    blocks = build_prediction_page(run, fit, 0).build_blocks()
    contributions = next(block.frame for block in blocks if getattr(block, "name", "") == "contributions")
    assert [name for name in contributions["feature"] if "embedding" in name] == ["note (embedding)"]
    assert contributions["contribution"].sum() == pytest.approx(fit.evaluation.scores[0])
    input_contributions = workbench.table(workbench.open_run(), "contributions", input="donkey")
    assert input_contributions.filter(feature="note (embedding)")["contribution"].item() < 0


@pytest.mark.parametrize("split_kind", ["holdout", "kfold"])
def test_predict_rejects_changed_or_missing_encoder(encoder_directory, split_kind):
    run = run_experiment(encoder_directory, {"split.kind": split_kind})
    new_rows = save_csv("new.csv", note=["a donkey"])
    with (encoder_directory / "tokenizer.json").open("a") as file:
        file.write("\n")
    with pytest.raises(workbench.WorkbenchError, match="has changed since this model used it"):
        workbench.predict(run.id, new_rows)
    assert run_experiment(encoder_directory, {"split.kind": split_kind}).reused == 0
    shutil.rmtree(encoder_directory)
    with pytest.raises(workbench.WorkbenchError, match="the encoder that this model used is unavailable"):
        workbench.predict(run.id, new_rows)


def test_invalid_encoder_directory_is_rejected(model, encoder_directory):
    with pytest.raises(InputError, match="is not a directory, nor a hub name"):
        run_experiment("./absent")
    (encoder_directory / model.onnx_file).write_text("no network")
    with pytest.raises(InputError, match="cannot be run as a sentence encoder"):
        run_experiment(encoder_directory)
    (encoder_directory / "tokenizer.json").unlink()
    with pytest.raises(InputError, match=r"it needs tokenizer\.json and one of"):
        run_experiment(encoder_directory)


@pytest.mark.parametrize(
    ("encoder_name", "exit_code", "message"),
    [(ENCODER_NAME, 0, ""), ("nobody/nothing", 2, "could not be downloaded from")],
)
def test_offline_run_needs_cached_encoder(model, encoder_name, exit_code, message):
    data = save_csv(note=ANIMALS + VEHICLES, y=[0] * 10 + [1] * 10)
    arguments = ["run", "--data", data, "--set", "data.text=note", "--set", f"features.embedding={encoder_name}"]
    environment = os.environ | {"HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-m", "workbench", *arguments]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == exit_code
    assert message in result.stderr


@pytest.mark.parametrize("has_text", [False, True])
def test_form_shows_embedding_option_only_for_text(has_text):
    fields = ExperimentDraft(workbench.configure(data="iris")).build_fields(has_text)
    assert ("features.embedding" in {field.key for field in fields}) == has_text
