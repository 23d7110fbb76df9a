"""Benchmarks of fitting. Imports are not timed, and feature extraction only in the job `text-folds`."""

import copy
import ctypes
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.job import Job, Measurement, compare_objectives, compare_within, time_call

FIVE_TOPIC_GRID = (["earn", "acq", "crude", "grain", "trade"], [10.0**power for power in range(-2, 7)])
ALL_TOPIC_GRID = (["all"], [0.1, 1.0, 10.0])


def plan_paths(**arguments):
    """Return each regularization path of the experiment in `arguments`, with its fold's data."""
    import workbench
    from workbench.core.progress import Progress
    from workbench.experiments.runner.path_fitting import group_into_paths
    from workbench.experiments.runner.plan import build_plan

    plan = build_plan(workbench.configure(**arguments).get_configs(), Progress(2))
    return [(path, plan.feature_cache.get_fold_data(path[0], Progress())) for path in group_into_paths(plan.tasks)]


def plan_reuters_grid(model, grid):
    return plan_paths(
        data="reuters",
        model=model,
        set={"model.intercept": False},
        sweep={"data.positive": grid[0], "model.C": grid[1]},
    )


def time_workbench_linear(model, grid):
    from threadpoolctl import threadpool_limits

    from workbench.core.progress import Progress
    from workbench.models.base import RegularizationPath

    def fit_grid(grid):
        def fit_path(pair):
            path, fitter = pair
            return [
                fitter(path_model, path.build_training_set(None), Progress()).training_log.objective
                for path_model in path.models
            ]

        paths = [
            RegularizationPath(
                [task.config.model for task in path], lambda _, fold_data=fold_data: fold_data.training_set
            )
            for path, fold_data in plan_reuters_grid(model, grid)
        ]
        pairs = zip(paths, paths[0].models[0].build_fit_functions(paths, 2), strict=True)
        return time_call(lambda: [value for values in Progress(2).map_parallel(fit_path, pairs) for value in values])

    threadpool_limits(1)
    fit_grid((["earn"], [0.1, 1.0, 100.0]))  # loads the kernels
    return fit_grid(grid)


def time_liblinear(model, grid):
    import numpy as np
    from liblinear.liblinearutil import problem, train
    from scipy.sparse import csr_matrix

    paths = plan_reuters_grid(model, grid)
    x = paths[0][1].training_set.X
    signs = [2.0 * fold_data.training_set.y - 1 for _, fold_data in paths]
    shared_problem = problem(signs[0], csr_matrix(x))
    points = [(y, C) for y in signs for C in grid[1]]

    def fit_point(point):
        # A shallow copy shares the matrix, so that only the labels differ between threads.
        topic_problem = problem.__new__(problem)
        ctypes.memmove(ctypes.byref(topic_problem), ctypes.byref(shared_problem), ctypes.sizeof(shared_problem))
        vars(topic_problem).update(copy.copy(vars(shared_problem)))
        topic_problem.y = point[0].ctypes.data_as(ctypes.POINTER(ctypes.c_double))
        return train(topic_problem, f"-q -s {0 if model == 'logistic' else 3} -c {point[1]}")

    def compute_objective(fitted, y, C):
        w = np.ctypeslib.as_array(fitted.w, (x.shape[1],)) * fitted.get_labels()[0]
        margins = y * (x @ w)
        return w @ w / 2 + C * (np.logaddexp(0, -margins) if model == "logistic" else np.maximum(1 - margins, 0)).sum()

    seconds, results = time_call(lambda: list(ThreadPoolExecutor(2).map(fit_point, points)))
    return Measurement(
        seconds, [compute_objective(fitted, *point) for fitted, point in zip(results, points, strict=True)]
    )


def time_workbench_knn(k_values):
    from workbench.core.progress import Progress

    def predict_labels():
        scores = [
            task.config.model.fit(fold_data.training_set, Progress(2)).score_in_batches(
                fold_data.transformed.X_test, Progress(2)
            )
            for task in path
        ]
        return [float(((scores[-1] > 0.5) == fold_data.test_target.codes).mean())]

    for _ in range(2):  # the first loads the kernels
        ((path, fold_data),) = plan_paths(data="reuters", model="knn", sweep={"model.k": k_values})
        results = time_call(predict_labels)
    return results


def time_sklearn_knn():
    from sklearn.neighbors import KNeighborsClassifier

    ((_, fold_data),) = plan_paths(data="reuters", model="knn")
    model = KNeighborsClassifier(11, metric="cosine", n_jobs=2)
    return time_call(
        lambda: [
            model.fit(fold_data.training_set.X, fold_data.training_set.y).score(
                fold_data.transformed.X_test, fold_data.test_target.codes
            )
        ]
    )


DESCENT_EXPERIMENT = {
    "data": "ctr",
    "model": "logistic-gd",
    "set": {"model.iterations": 5000, "model.eta": 0.1, "model.l2": 0.3},
}


def time_workbench_descent():
    from workbench.core.progress import Progress

    (((task,), fold_data),) = plan_paths(**DESCENT_EXPERIMENT)
    task.config.model.fit(fold_data.training_set, Progress(2))  # loads any kernels
    return time_call(
        lambda: task.config.model.fit(fold_data.training_set, Progress(2)).training_log.loss_curve.tolist()
    )


def time_numpy_descent():
    import numpy as np

    ((_, fold_data),) = plan_paths(**DESCENT_EXPERIMENT)
    x = fold_data.training_set.X
    y = fold_data.training_set.y

    def run_descent():
        w = np.zeros(x.shape[1])
        b = 0.0
        losses = []
        for _ in range(5001):
            z = x @ w + b
            p = 1 / (1 + np.exp(-z))
            losses.append(0.15 * w @ w - np.mean(y * np.log(p) + (1 - y) * np.log(1 - p)))
            w, b = w - 0.1 * (0.3 * w + x.T @ (p - y) / len(y)), b - 0.1 * np.mean(p - y)
        return losses

    return time_call(run_descent)


def time_workbench_folds():
    import workbench

    def run_cross_validation(seed):
        arguments = {"split.kind": "kfold", "seed": seed}
        models = {"model.name": ["logistic", "linear-svm", "naive-bayes"]}
        return workbench.table(workbench.run(data="reuters", set=arguments, sweep=models, fresh=True), "summary")[
            "auc_mean"
        ].to_list()

    run_cross_validation(2)
    return time_call(lambda: run_cross_validation(1))


def time_sklearn_folds():
    import numpy as np
    from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold, cross_val_score
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    import workbench
    from benchmarks.peer_script import stem_words

    dataset = workbench.survey("reuters").dataset
    # Stemmed once beforehand, since workbench caches its counts.
    texts = np.array([" ".join(stem_words(text)) for text in dataset.text_columns[0].documents], object)
    y = dataset.labels.get_class_mask("crude")
    counts = CountVectorizer(analyzer=str.split, min_df=3)
    weights = TfidfTransformer(sublinear_tf=True)
    pipelines = [
        (counts, weights, LogisticRegression()),
        (counts, weights, LinearSVC(loss="hinge")),
        (counts, MultinomialNB()),
    ]
    folds = StratifiedKFold(5, shuffle=True, random_state=1)

    def run_cross_validation():
        return [
            cross_val_score(make_pipeline(*steps), texts, y, cv=folds, scoring="roc_auc", n_jobs=2).mean()
            for steps in pipelines
        ]

    run_cross_validation()  # starts the worker processes
    return time_call(run_cross_validation)


JOBS = [
    *(
        Job(
            f"{loss}-{shape}",
            partial(time_workbench_linear, model, grid),
            partial(time_liblinear, model, grid),
            compare_objectives,
        )
        for loss, model in (("logistic", "logistic"), ("hinge", "linear-svm"))
        for shape, grid in (("5x9", FIVE_TOPIC_GRID), ("90x3", ALL_TOPIC_GRID))
    ),
    Job("knn", partial(time_workbench_knn, [11]), time_sklearn_knn, compare_within("accuracy", 0.001)),
    Job(
        "knn-six-k",
        partial(time_workbench_knn, [11, 13, 15, 17, 19, 21]),
        time_sklearn_knn,
        compare_within("accuracy", 0.001),
    ),
    Job("descent", time_workbench_descent, time_numpy_descent, compare_within("every loss", 1e-9)),
    Job("text-folds", time_workbench_folds, time_sklearn_folds, compare_within("AUC, on other folds,", 0.02)),
]
