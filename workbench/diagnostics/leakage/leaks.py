"""The search for target leakage. Suspect columns are removed together, since each can substitute for another."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.core.columns import CategoricalColumn
from workbench.core.options import Value
from workbench.core.progress import Progress
from workbench.diagnostics.leakage.candidate_columns import compute_association, list_feature_series
from workbench.diagnostics.leakage.proxy_model import AucEstimate, ProxyModel, get_auc, is_large_drop
from workbench.experiments.config.column_roles import build_ignore_changes
from workbench.experiments.results.audit_findings import Finding
from workbench.model_selection.base import TrainTestIndices

_REPORTED_COLUMN_COUNT = 3
_MAX_SCORED_COLUMNS = 40
_MAX_DISCRETE_VALUES = 16

# Thresholds on the AUC of one column alone.
_STRONG_AUC = 0.85
_SUSPECT_AUC = 0.93
_NEAR_PERFECT_AUC = 0.98
_NEAR_PERFECT_CONTINUOUS_AUC = 0.997

_NEAR_PERFECT_JOINT_AUC = 0.96
_HIGH_REMAINDER_AUC = 0.9
_MIN_JOINT_DROP = 0.13  # beyond two standard errors; removing correlated valid features also lowers the AUC
_MIN_MINORITY_ROWS = 20

_MIN_INDICATOR_ROWS = 20
_MIN_INDICATOR_FRACTION = 0.01
_MAX_INDICATED_CLASS_FRACTION = 0.7
_MAX_INDICATOR_RELATIVE_ERROR = 0.25


@dataclass(eq=False)
class LeakSearch:
    """A search that fits `proxy` on `splits` with subsets of the columns, and compares it with `full_score`."""

    proxy: ProxyModel
    splits: Sequence[TrainTestIndices]
    full_score: AucEstimate
    params: Mapping[str, Value]
    progress: Progress
    _scores: dict[frozenset[str], AucEstimate | None] = field(default_factory=dict, init=False)
    _missingness_scores: dict[str, AucEstimate | None] = field(default_factory=dict, init=False)

    def build_findings(self) -> list[Finding]:
        """Return the `alone` and `without` findings. Each leak's finding suggests dropping all the leaks."""
        leaks = self._find_leaks()
        options = build_ignore_changes(self.params, leaks) if "data.ignore" in self.params else {}
        findings = []
        if len(leaks) > 1:
            remainder_auc = get_auc(self._score_without_columns(leaks))
            findings.append(Finding("without", ", ".join(leaks), remainder_auc, self.full_score.auc, True, options))
        for name in dict.fromkeys([*leaks, *list(self._auc_by_column)[:_REPORTED_COLUMN_COUNT]]):
            is_leak = name in leaks
            column_options = options if is_leak else {}
            single_auc = get_auc(self._score_with_columns([name]))
            findings.append(Finding("alone", name, single_auc, self.full_score.auc, is_leak, column_options))
            if not is_leak or len(leaks) == 1:
                remainder_auc = get_auc(self._score_without_columns([name]))
                findings.append(Finding("without", name, remainder_auc, self.full_score.auc, is_leak, column_options))
        return findings

    def _find_leaks(self) -> list[str]:
        """Return the largest set of suspects whose removal is justified, or an empty list."""
        suspects = [name for name, auc in self._auc_by_column.items() if auc >= _SUSPECT_AUC]
        near_perfect = [name for name in suspects if self._is_near_perfect(name)]
        indicators = [name for name in self._series_by_name if name not in suspects and self._is_class_indicator(name)]

        if any(map(self._is_discrete, suspects)):
            # A recorded outcome usually comes with other columns that were filled in at the same time.
            extended = self._add_strong_columns([*suspects, *indicators])
            if self._is_score_explained_by(extended):
                return extended
        if suspects and self._is_score_explained_by(suspects):
            return suspects
        for name in suspects[:_REPORTED_COLUMN_COUNT]:
            if self._is_score_explained_by([name]):
                return list(dict.fromkeys([name, *near_perfect]))
        if near_perfect and len(near_perfect) < len(self.proxy.feature_names):
            return near_perfect
        if (
            len(indicators) > 1
            and self._are_jointly_near_perfect(indicators)
            and self._is_score_explained_by(indicators)
        ):
            return indicators
        return []

    def _add_strong_columns(self, suspects: list[str]) -> list[str]:
        """Return `suspects` with the other strong columns, if those explain a high score without `suspects`."""
        strong = [name for name, auc in self._auc_by_column.items() if auc >= _STRONG_AUC and name not in suspects]
        if not strong:
            return suspects
        remainder_score = self._score_without_columns(suspects)
        if remainder_score is None or remainder_score.auc < _HIGH_REMAINDER_AUC:
            return suspects
        if is_large_drop(remainder_score, self._score_without_columns([*suspects, *strong])):
            return [*suspects, *strong]
        return suspects

    def _is_score_explained_by(self, names: Sequence[str]) -> bool:
        """Return whether the score drops significantly without the columns `names`."""
        score = self._score_without_columns(names)
        if score is None or not is_large_drop(self.full_score, score):
            return False
        if len(names) == 1 or any(map(self._is_near_perfect, names)):
            return True
        suspects = [name for name in names if self._auc_by_column.get(name, 0) >= _SUSPECT_AUC]
        if sum(map(self._is_discrete, suspects)) > 1:
            return True
        margin = 2 * math.hypot(self.full_score.standard_error, score.standard_error)
        return self.full_score.auc - score.auc >= _MIN_JOINT_DROP + margin

    def _is_near_perfect(self, name: str) -> bool:
        """Return whether the column `name` is accurate enough alone to count as a leak.

        A continuous column is exempt if the remaining columns are nearly perfect too, which indicates an easy task.
        """
        class_counts = np.bincount(self.proxy.class_codes)
        if class_counts.sum() - class_counts.max() < _MIN_MINORITY_ROWS:
            return False
        auc = self._auc_by_column.get(name, 0)
        if auc < _NEAR_PERFECT_AUC:
            return False
        if self._is_discrete(name):
            return True
        if auc < _NEAR_PERFECT_CONTINUOUS_AUC:
            return False
        peers = [peer for peer, peer_auc in self._auc_by_column.items() if peer_auc >= _NEAR_PERFECT_CONTINUOUS_AUC]
        remainder_score = self._score_without_columns(peers)
        return remainder_score is not None and remainder_score.auc < _NEAR_PERFECT_AUC

    def _are_jointly_near_perfect(self, names: Sequence[str]) -> bool:
        score = self._score_with_columns(names)
        return score is not None and score.auc >= _NEAR_PERFECT_JOINT_AUC

    def _is_discrete(self, name: str) -> bool:
        """Return whether the column `name` is a flag, has few categories, or predicts the class by being missing."""
        series = self._series_by_name[name]
        max_values = _MAX_DISCRETE_VALUES if series.dtype == pl.String else max(len(self.proxy.target.classes), 2)
        is_text = any(column.name == name for column in self.proxy.dataset.text_columns)
        if not is_text and series.drop_nulls().n_unique() <= max_values:
            return True
        if not series.has_nulls():
            return False
        if name not in self._missingness_scores:
            missingness = CategoricalColumn(name, ("present", "missing"), series.is_null().cast(pl.Int32).to_numpy())
            missingness_proxy = self.proxy.with_dataset_fields(columns=(missingness,))
            self._missingness_scores[name] = missingness_proxy.compute_auc(self.progress, self.splits)
        score = self._missingness_scores[name]
        return score is not None and score.auc >= _SUSPECT_AUC

    def _is_class_indicator(self, name: str) -> bool:
        """Return whether the rows where the column `name` is present, or its flag is set, nearly all have one class."""
        series = self._series_by_name[name].gather(self.proxy.row_indices)
        masks = [series.is_not_null().to_numpy()]
        if series.drop_nulls().n_unique() == 2:
            rarer_value = series.drop_nulls().alias("value").value_counts().sort("count", "value")["value"][0]
            masks.append(series.eq_missing(rarer_value).to_numpy())
        return any(map(self._is_nearly_pure, masks))

    def _is_nearly_pure(self, mask: Array) -> bool:
        """Return whether `mask` selects enough rows, nearly all of one class that does not dominate the dataset."""
        class_codes = self.proxy.class_codes[mask]
        if len(class_codes) < max(_MIN_INDICATOR_ROWS, _MIN_INDICATOR_FRACTION * len(mask)):
            return False
        majority_class = np.bincount(class_codes).argmax()
        class_fraction = np.mean(self.proxy.class_codes == majority_class)
        max_error_rate = _MAX_INDICATOR_RELATIVE_ERROR * (1 - class_fraction)
        error_rate = np.mean(class_codes != majority_class)
        return bool(class_fraction <= _MAX_INDICATED_CLASS_FRACTION and error_rate <= max_error_rate)

    @cached_property
    def _auc_by_column(self) -> dict[str, float]:
        """The AUC of single columns, in order of their association with the class, up to the first weak one."""
        ranked_names = sorted(
            self._series_by_name, key=lambda name: -compute_association(self._series_by_name[name], self.proxy)
        )
        aucs: dict[str, float] = {}
        for name in ranked_names[:_MAX_SCORED_COLUMNS]:
            aucs[name] = get_auc(self._score_with_columns([name])) or 0.5
            if len(aucs) >= _REPORTED_COLUMN_COUNT and aucs[name] < _STRONG_AUC:
                break
        return aucs

    @cached_property
    def _series_by_name(self) -> dict[str, pl.Series]:
        return {series.name: series for series in list_feature_series(self.proxy)}

    def _score_without_columns(self, names: Sequence[str]) -> AucEstimate | None:
        return self._score_with_columns(list(self.proxy.feature_names.difference(names)))

    def _score_with_columns(self, names: Sequence[str]) -> AucEstimate | None:
        key = frozenset(names)
        if key and key not in self._scores:
            self._scores[key] = self.proxy.select_features(key).compute_auc(self.progress, self.splits)
        return self._scores.get(key)
