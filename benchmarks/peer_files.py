"""The scikit-learn peer for a CSV file whose class column is `label`: `peer_files.py JOB FILE [FILE]`."""

import sys

import polars as pl


def build_text_pipeline():
    """Return a pipeline of word and character n-grams, and logistic regression tuned on three folds."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline, make_union

    vectorizer_options = {"ngram_range": (1, 2)}, {"analyzer": "char_wb", "ngram_range": (2, 5)}
    union = make_union(
        *(TfidfVectorizer(sublinear_tf=True, dtype="float32", **options) for options in vectorizer_options)
    )
    return make_pipeline(union, GridSearchCV(LogisticRegression(max_iter=1000), {"alpha": [1, 0.1, 0.01]}, cv=3))


def get_inputs(frame):
    return frame["text"].to_list() if "text" in frame else frame.drop("label", strict=False).to_numpy()


def score_text(train, test):
    return build_text_pipeline().fit(get_inputs(train), train["label"]).score(get_inputs(test), test["label"])


def score_folds(model, frame):
    from sklearn import ensemble, tree
    from sklearn.model_selection import StratifiedKFold, cross_val_score

    models = {
        "tree": tree.DecisionTreeClassifier(),
        "random-forest": ensemble.RandomForestClassifier(),
        "gradient-boosting": ensemble.HistGradientBoostingClassifier(early_stopping=False),
    }
    splitter = StratifiedKFold(5, shuffle=True, random_state=1)
    return cross_val_score(models[model], get_inputs(frame), frame["label"], cv=splitter, n_jobs=2).mean()


def save_model(model_path, frame):
    import joblib
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    model = build_text_pipeline() if "text" in frame else make_pipeline(StandardScaler(), LogisticRegression())
    return joblib.dump(model.fit(get_inputs(frame), frame["label"].to_list()), model_path)


def predict_first_row(model_path, frame):
    import joblib

    return joblib.load(model_path).predict(get_inputs(frame))[0]


JOBS = {"text": score_text, "folds": score_folds, "save": save_model, "predict": predict_first_row}

if __name__ == "__main__":
    job_name, *arguments = sys.argv[1:]
    print(JOBS[job_name](*(pl.read_csv(value) if value.endswith(".csv") else value for value in arguments)))
