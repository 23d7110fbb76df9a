"""Numerical solvers with warm starts, a live loss curve and cancellation, which scikit-learn's lack.

A linear model's solver depends on the loss and on the shape of the data. `design_matrix` classifies the shape:
*narrow* data has few enough features to factorize the Hessian (100 to 1,000, by row count and density), *wide dense*
data has more and mostly nonzero entries, and everything else is *wide sparse*.

| loss and penalty    | data        | modules in `linear/`, in order                                  |
|---------------------|-------------|-----------------------------------------------------------------|
| log loss, L2        | narrow      | `lbfgs` above 300 features; `newton` with a factorized Hessian  |
| log loss, L2        | wide dense  | `lbfgs` above 300 features; `newton` with conjugate gradients   |
| binary log loss, L2 | wide sparse | `logistic_descent` (dual); `newton` if it has not converged     |
| softmax loss, L2    | wide sparse | `softmax_descent` (dual); `newton` if it has not converged      |
| hinge, L2           | narrow      | `hinge` (augmented Lagrangian, with Newton steps)               |
| hinge, L2           | wide        | `hinge_descent` (dual); `hinge` if it has not converged         |
| any, L1             | any         | `l1` (working sets and L-BFGS-B); the hinge is squared          |

`linear/simd_gradient` and `linear/perceptron` serve gradient descent and the perceptron. `cart` grows decision trees,
`trees` evaluates them, and `neighbors` finds nearest neighbors.
"""

SIMD_WIDTH = 8  # problems per kernel call; defined here because importing `simd` loads Numba
