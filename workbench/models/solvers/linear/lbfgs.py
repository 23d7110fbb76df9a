"""L-BFGS in float32 (Nocedal, 1980), the first stage of a fit on dense data with many features.

It needs a third of the passes of Newton's method, which then verifies the result in float64 and continues if necessary.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench.core.arrays import Array
from workbench.core.progress import Progress
from workbench.models.solvers.linear.design_matrix import DesignMatrix
from workbench.models.solvers.linear.newton import Iterate, Loss, search_line

_HISTORY_SIZE = 10


class _CorrectionPair(NamedTuple):
    """One step of the L-BFGS history."""

    coef_change: Array
    gradient_change: Array
    curvature: float  # their dot product


@np.errstate(over="ignore", invalid="ignore")  # values outside the float32 range end the iteration immediately
def minimize_lbfgs(
    design: DesignMatrix, loss: Loss, coef: Array, tolerance: float, max_steps: int, progress: Progress
) -> tuple[Array, list[float]]:
    """Minimize ½‖w‖² + loss(Xw) from `coef`. Return the final coefficients, and the objective before each step."""
    design = design.to_float32(progress)
    penalty_mask = design.penalty_mask if coef.ndim == 1 else design.penalty_mask[:, None]
    scores = design.multiply(coef, progress)
    loss_value, score_gradient = loss.evaluate(scores)
    objective = loss_value + float(np.vdot(coef, penalty_mask * coef)) / 2
    gradient = penalty_mask * coef + design.multiply_transposed(score_gradient, progress)
    history: deque[_CorrectionPair] = deque(maxlen=_HISTORY_SIZE)
    loss_curve: list[float] = []
    while len(loss_curve) < max_steps:
        suboptimality = float(np.vdot(gradient, gradient)) / 2
        if not suboptimality > tolerance * objective:  # also true for NaN
            break
        step = _apply_inverse_hessian(-gradient, history)
        start = Iterate(coef, scores, objective, suboptimality)
        descent_rate = -float(np.vdot(gradient, step))
        result = search_line(loss, penalty_mask, start, step, design.multiply(step, progress), descent_rate)
        if result is None:
            break
        loss_curve.append(objective)
        progress.record_loss(objective)
        coef, scores, score_gradient, objective = result
        previous_gradient = gradient
        gradient = penalty_mask * coef + design.multiply_transposed(score_gradient, progress)
        coef_change = coef - start.coef
        gradient_change = gradient - previous_gradient
        curvature = float(np.vdot(coef_change, gradient_change))
        if curvature > 0:
            history.append(_CorrectionPair(coef_change, gradient_change, curvature))
    return coef, loss_curve


def _apply_inverse_hessian(vector: Array, history: Sequence[_CorrectionPair]) -> Array:
    """Return the inverse Hessian approximation of `history` times `vector`, by the two-loop recursion."""
    if not history:
        return np.asarray(vector / np.linalg.norm(vector))
    alphas = []
    for pair in reversed(history):
        alpha = np.vdot(pair.coef_change, vector) / pair.curvature
        vector = vector - alpha * pair.gradient_change
        alphas.append(alpha)
    latest = history[-1]
    vector = vector * latest.curvature / np.vdot(latest.gradient_change, latest.gradient_change)
    for pair, alpha in zip(history, reversed(alphas), strict=True):
        vector += (alpha - np.vdot(pair.gradient_change, vector) / pair.curvature) * pair.coef_change
    return vector
