"""The types of classification task."""

from enum import StrEnum


class TaskType(StrEnum):
    """The type of a classification task. Each model, metric and view declares the types that it supports."""

    BINARY = "binary"
    MULTICLASS = "multiclass"
    MULTILABEL = "multilabel"  # each row has a set of labels (tags)


ALL_TASK_TYPES = frozenset(TaskType)
SINGLE_LABEL_TASK_TYPES = frozenset({TaskType.BINARY, TaskType.MULTICLASS})
