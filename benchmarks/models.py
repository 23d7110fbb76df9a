"""Benchmarks of one fit and its predictions against scikit-learn, on generated data of several shapes."""

from dataclasses import replace
from functools import partial

from benchmarks.job import Job, compare_within, time_call

SHAPES = {
    "tall": (50_000, 30, 2),
    "wide": (3_000, 500, 2),
    "wider": (3_000, 2_000, 2),
    "wider-5": (3_000, 2_000, 5),
    "classes": (10_000, 40, 20),
    "text": (9_000, 0, 4),
}


def make_split(shape):
    import numpy as np
    from sklearn.datasets import make_classification

    import workbench
    from workbench.core.estimator import FeatureKind, FeatureList, TrainingSet
    from workbench.core.progress import Progress
    from workbench.preprocessing.base import FitContext
    from workbench.preprocessing.column_transformer import fit_column_transformer

    n_samples, n_features, n_classes = SHAPES[shape]
    if n_features:
        x, y = make_classification(n_samples, n_features, n_informative=20, n_classes=n_classes, random_state=0)
        x = (x - x.mean(axis=0)) / x.std(axis=0)
    else:
        survey = workbench.survey("rcv1-demo", set={"data.size": n_samples, "data.positive": "none"})
        x = fit_column_transformer(survey.dataset.columns, survey.features, FitContext(progress=Progress(2)))[1]
        y = survey.target.codes
    train_size = n_samples * 4 // 5
    n_features = x.shape[1]
    features = FeatureList(
        ("",) * n_features,
        np.full(n_features, FeatureKind.TERM if shape == "text" else FeatureKind.NUMERIC),
        np.zeros(n_features),
    )
    return (
        TrainingSet(
            x[:train_size], y[:train_size], ("",) * n_classes, np.ones(train_size), features, np.arange(train_size)
        ),
        x[train_size:],
        y[train_size:],
    )


def time_after_warm_up(fit_and_score, shape):
    """Time `fit_and_score` after a smaller run that loads its libraries. If it is brief, return the best of five."""
    import numpy as np

    train, x, y = make_split(shape)
    fit_and_score(train.take(np.arange(len(train.y) * 2 // 3)), x[:50], y[:50])
    measurements = [time_call(lambda: [float(fit_and_score(train, x, y))])]
    if measurements[0].seconds < 0.5:
        for _ in range(4):
            measurements.append(time_call(lambda: [float(fit_and_score(replace(train, matrix_cache={}), x, y))]))
    return min(measurements)


def time_workbench(name, shape):
    from threadpoolctl import threadpool_limits

    from workbench.core.progress import Progress
    from workbench.core.system.subprocess_pool import run_in_subprocess
    from workbench.models import get_model_registry

    run_in_subprocess(partial(exec, "import sklearn.svm"), Progress())  # as the peer's imports are not timed

    def fit_and_score(train, x, y):
        fitted = get_model_registry()[name].from_options("model", {"C": 1}).fit(train, Progress(2))
        scores = fitted.score_in_batches(x, Progress(2))
        threshold = 0.5 if fitted.score_type == "probability" else 0
        y_pred = scores.argmax(axis=1) if scores.ndim == 2 else scores > threshold
        return (y_pred == y).mean()

    with threadpool_limits(1):
        return time_after_warm_up(fit_and_score, shape)


def time_sklearn(name, shape):
    from sklearn import ensemble, linear_model, naive_bayes, neighbors, svm, tree
    from threadpoolctl import threadpool_limits

    model = {  # on the wider tables, the usual tolerance stops 1% above the minimum
        "logistic": linear_model.LogisticRegression(max_iter=1000, tol=1e-6 if "wider" in shape else 1e-4),
        "linear-svm": svm.LinearSVC(loss="hinge"),
        "perceptron": linear_model.Perceptron(max_iter=10, tol=None, n_jobs=2),
        "naive-bayes": naive_bayes.MultinomialNB() if shape == "text" else naive_bayes.GaussianNB(),
        "rocchio": neighbors.NearestCentroid(),
        "knn": neighbors.KNeighborsClassifier(11, metric="cosine" if shape == "text" else "euclidean", n_jobs=2),
        "tree": tree.DecisionTreeClassifier(random_state=1),
        "svm": svm.SVC(),
        "random-forest": ensemble.RandomForestClassifier(random_state=1, n_jobs=2),
    }[name]

    def time_with_threads(threads):
        with threadpool_limits(threads, "blas"):
            return time_after_warm_up(lambda train, x, y: model.fit(train.X, train.y).score(x, y), shape)

    if name == "logistic":  # its two BLAS libraries can oversubscribe the cores
        return min(map(time_with_threads, (1, 2)))
    return time_with_threads(2)


JOBS = [
    Job(
        f"model-{name}-{shape}",
        partial(time_workbench, name, shape),
        partial(time_sklearn, name, shape),
        compare_within("accuracy", 0.05),
    )
    for name in (
        "logistic",
        "linear-svm",
        "perceptron",
        "naive-bayes",
        "rocchio",
        "knn",
        "tree",
        "svm",
        "random-forest",
    )
    for shape in SHAPES
    if (name, shape) not in {("svm", "tall"), ("svm", "text")}
]
