"""Scale factors and class offsets that turn validation scores into logits, fitted by log loss."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from workbench.core.arrays import Array
from workbench.core.system.lazy_import import import_library
from workbench.metrics.log_loss import compute_log_loss_and_gradient

# Maps (scales, offsets) to the penalty, its gradient in the scales and its gradient in the offsets.
type Penalty = Callable[[Array, Array], tuple[float, Array, Array]]


@dataclass(frozen=True, eq=False)
class CrossEntropy:
    """Weighted log loss against soft targets."""

    targets: Array  # (n_samples, n_outputs)
    sample_weight: Array  # (n_samples,)
    is_multinomial: bool  # softmax over the outputs; otherwise an independent sigmoid for each

    def evaluate(self, logits: Array) -> tuple[float, Array]:
        """Return the loss summed over rows, and its gradient in `logits`, of shape (n_samples, n_outputs)."""
        return compute_log_loss_and_gradient(logits, self.targets, self.sample_weight, is_softmax=self.is_multinomial)


def smooth_targets(targets: Array, class_priors: Array, smoothing: float) -> Array:
    """Return `targets` mixed with `class_priors`, as in Platt scaling, so that separable scores get a finite scale."""
    return np.asarray(targets * (1 - smoothing) + smoothing * class_priors)


def fit_scales_and_offsets(
    scores: Array,
    loss: CrossEntropy,
    initial_scales: Array,
    initial_offsets: Array,
    *,
    min_scale: float = 0,
    base_logits: Array | float = 0,
    penalty: Penalty | None = None,
    objective_scale: float = 1,
    options: Mapping[str, float] | None = None,
) -> tuple[Array, Array]:
    """Return the `(scales, offsets)` that minimize the `loss` of `scales · scores + base_logits + offsets`.

    `scores` has shape (n_models, n_samples, n_outputs). There is one scale per model and one offset per output.
    The objective, `penalty` included, is multiplied by `objective_scale`, and `options` are passed to L-BFGS-B.
    """
    n_models = len(scores)

    def compute_objective(parameters: Array) -> tuple[float, Array]:
        scales, offsets = np.split(parameters, [n_models])
        value, logit_gradient = loss.evaluate(np.tensordot(scales, scores, 1) + base_logits + offsets)
        scale_gradient = np.tensordot(scores, logit_gradient, 2)
        offset_gradient = logit_gradient.sum(axis=0)
        if penalty:
            penalty_value, penalty_scale_gradient, penalty_offset_gradient = penalty(scales, offsets)
            value += penalty_value
            scale_gradient += penalty_scale_gradient
            offset_gradient += penalty_offset_gradient
        return value * objective_scale, np.append(scale_gradient, offset_gradient) * objective_scale

    bounds = [(min_scale, None)] * n_models + [(None, None)] * len(initial_offsets)
    initial_parameters = np.append(initial_scales, initial_offsets)
    result = import_library("scipy.optimize").minimize(
        compute_objective, initial_parameters, jac=True, bounds=bounds, method="L-BFGS-B", options=options
    )
    return result.x[:n_models], result.x[n_models:]
