"""Tests of the built-in datasets."""

import numpy as np
import pytest

import workbench
from workbench.core.progress import Progress
from workbench.datasets.builtin.grammar import Grammar
from workbench.datasets.builtin.synthetic_news import SyntheticRcv1, SyntheticReuters


def test_grammar_expands_nested_slots_and_keeps_entities_consistent():
    templates = ["a {firm} lost {sum}", "{firm} shares fell"]
    grammar = Grammar.from_templates(templates, {"firm": ["airline", "bank"]}, {"sum": ["{2-3} dollars"]})
    documents = grammar.generate_documents(np.tile([0, 1], 100), np.repeat(np.arange(100), 2), np.random.default_rng(0))
    assert set(documents) == {
        f"{first_mention} lost {number} dollars. {second_mention} shares fell."
        for first_mention, second_mention in (("An airline", "Airline"), ("A bank", "Bank"))
        for number in (2, 3)
    }


@pytest.mark.parametrize("corpus", [SyntheticReuters(), SyntheticRcv1(size=6_000)])
def test_synthetic_news_is_well_formed_and_deterministic(corpus):
    dataset = corpus.read(Progress())
    documents = dataset.text_columns[0].documents
    assert dataset.is_synthetic
    assert documents.n_unique() == corpus.size
    assert documents.str.contains(r"^[A-Z][\w ,.'-]+\.$").all()  # excludes unexpanded slots
    assert not documents.str.contains(r"  |\. [a-z]|\b[Aa] [aeiou]").any()
    assert corpus.read(Progress()).fingerprint == dataset.fingerprint


@pytest.mark.parametrize(("topic", "expected_terms"), [("crude", {"oil", "barrel"}), ("grain", {"wheat", "tonn"})])
def test_synthetic_topic_is_learnable_but_not_separable(topic, expected_terms):
    run = workbench.run(data="reuters-demo", set={"data.positive": topic})
    assert 0.98 < workbench.table(run, "metrics")["auc"][0] < 1
    assert len(workbench.table(run, "errors")) > 5
    assert expected_terms <= set(workbench.table(run, "features").sort("weight")["feature"].tail(10))


@pytest.mark.parametrize(
    ("name", "fingerprint"),
    [("reuters-demo", "85ab5a04fb509abe1e238388ab1193d2"), ("rcv1-demo", "7691fee9abfeac426b3488e1c6d3c84e")],
)
def test_legacy_corpus_fingerprint_is_stable(name, fingerprint):
    assert workbench.survey(name, set={"data.format": name}).dataset.fingerprint == fingerprint


@pytest.mark.parametrize("source", ["diabetes", "files", "nothing"])
def test_sklearn_reader_rejects_non_classification_dataset(source):
    with pytest.raises(workbench.InputError, match="no classification dataset"):
        workbench.survey(source, set={"data.format": "bundled"})
