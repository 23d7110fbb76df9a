"""The choice of the positive class, and the matching of class names."""

import numpy as np
import pytest
from tables import save_csv

import workbench
from workbench.core.class_names import match_class_names, resolve_class_name


@pytest.mark.parametrize(
    ("majority_class", "minority_class"),
    [
        ("positive", "negative"),
        ("Y", "N"),
        ("pos", "neg"),
        ("Present", "Absent"),
        ("abnormal", "normal"),
        ("T", "F"),
        ("+", "-"),
        ("tested_positive", "tested_negative"),
        ("spam", "not spam"),
        ("recurrence", "no-recurrence"),
        ("attack", "Normal"),
    ],
)
def test_positive_class_is_inferred_from_name_before_frequency(majority_class, minority_class):
    path = save_csv(x=np.arange(9) / 2, y=[majority_class, majority_class, minority_class] * 3)
    assert workbench.survey(path).target.positive_class == majority_class


@pytest.mark.parametrize(
    ("name", "expected"), [("SPAM", "spam"), ("1.0", "+1"), ("ve", "+ve"), (" new  york", "New York")]
)
def test_resolve_class_name_normalizes_case_number_format_and_whitespace(name, expected):
    assert resolve_class_name(name, ("spam", "+1", "+ve", "New York")) == expected


def test_resolve_class_name_rejects_unknown_name():
    with pytest.raises(workbench.InputError, match=r"data\.positive: there is no class 'spm'; did you mean spam"):
        resolve_class_name("spm", ("ham", "spam"), "data.positive")


def test_match_class_names_omits_unknown_and_ambiguous_names():
    class_by_name = match_class_names(["Yes", "YES", "NO", "maybe"], ("yes", "Yes", "no"))
    assert class_by_name == {"Yes": "Yes", "NO": "no"}
