"""Ahead-of-time compilation of the Numba kernels, so that the first run does not wait for it."""

import gc
import subprocess
import sys
from contextlib import suppress

from workbench.core.system.paths import get_home_path, write_private_text
from workbench.core.system.versions import get_versions


def precompile_in_background() -> None:
    """Compile the kernels once per installation, in a subprocess, since compiling holds the GIL and blocks the UI."""
    marker_path = get_home_path("cache") / "compiled.txt"
    with suppress(OSError):
        versions_text = repr(get_versions())
        if not marker_path.exists() or marker_path.read_bytes() != versions_text.encode():
            write_private_text(versions_text, marker_path)
            command = [sys.executable, "-P", "-m", __name__]
            subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def compile_kernels() -> None:
    """Call every kernel on a few rows, so that Numba compiles and caches it."""
    # Only the child process should pay for importing Numba.
    import numpy as np

    from workbench.core.arrays import to_csr
    from workbench.core.progress import Progress
    from workbench.core.rank_transform import RankMatrix
    from workbench.models.solvers.cart import grow_tree
    from workbench.models.solvers.kernels import get_csr_arrays
    from workbench.models.solvers.linear import Problem
    from workbench.models.solvers.linear.design_matrix import MAX_NARROW_COLUMNS, DesignMatrix
    from workbench.models.solvers.linear.hinge_descent import HingeDescent
    from workbench.models.solvers.linear.logistic import solve_logistic
    from workbench.models.solvers.linear.logistic_descent import LogisticDescent
    from workbench.models.solvers.linear.perceptron import run_perceptron_epoch
    from workbench.models.solvers.linear.simd_gradient import SimdGradient
    from workbench.models.solvers.linear.softmax_descent import solve_softmax_dual
    from workbench.models.solvers.neighbors import NeighborIndex
    from workbench.models.solvers.trees import TreeArrays

    X = np.eye(4, MAX_NARROW_COLUMNS + 1)
    y = np.arange(4) % 2
    sample_weight = np.ones(4)
    design = DesignMatrix(to_csr(X), intercept=True)
    problem = Problem(y, sample_weight, C=1.0, max_iterations=2)
    solve_logistic(design, problem, Progress())
    solve_softmax_dual(design, Problem(np.arange(4), sample_weight, C=1.0, max_iterations=2), Progress())
    for solver_class in (LogisticDescent, HingeDescent):
        for n_problems in (1, 2):  # the scalar and SIMD specializations
            solver = solver_class(design, [problem] * n_problems)
            solver.solve(Progress())
            solver.take_block_newton_step(0)
    SimdGradient(X, problem.signs)(X[0], np.zeros(()))
    for matrix in (to_csr(X), X.repeat(2, axis=0), X[:, :4]):
        NeighborIndex(matrix, is_cosine=True).find_neighbors(matrix, 1)
    for matrix in (get_csr_arrays(to_csr(X)), X):
        run_perceptron_epoch(matrix, problem.signs, np.arange(4), 1.0, np.zeros(X.shape[1] + 1), np.zeros(0), 0)
    structure = grow_tree(RankMatrix.from_matrix(X), y, sample_weight, Progress(), seed=0, max_depth=1, min_leaf=1)
    node_values = np.ones((3, 2))
    tree = TreeArrays(np.zeros(1, int), structure.children, structure.split_features, structure.thresholds, node_values)
    tree.sum_leaf_values(X)


if __name__ == "__main__":
    gc.disable()  # compiling allocates millions of objects, and this process exits afterward
    compile_kernels()
