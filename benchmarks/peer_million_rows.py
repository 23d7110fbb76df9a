"""The pandas and joblib peer of `predict-million`: `peer_million_rows.py save|predict MODEL FILE [OUTPUT]`."""

import sys

import joblib
import pandas as pd


def save_model(model_path, training_path):
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    frame = pd.read_csv(training_path)
    transformer = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
    )
    pipeline = make_pipeline(transformer, LogisticRegression(tol=1e-8, max_iter=1000))
    joblib.dump(pipeline.fit(frame.drop(columns=["id", "label"]), frame["label"]), model_path)


def write_predictions(model_path, input_path, output_path):
    """Write the id, the label and the class probabilities of each row. The rows are transformed once."""
    pipeline = joblib.load(model_path)
    frame = pd.read_csv(input_path)
    probabilities = pipeline.predict_proba(frame)
    output = pd.DataFrame({"id": frame["id"], "predicted": pipeline.classes_[probabilities.argmax(axis=1)]})
    output[[f"p_{name}" for name in pipeline.classes_]] = probabilities
    output.to_csv(output_path, index=False)


if __name__ == "__main__":
    job_name, *arguments = sys.argv[1:]
    {"save": save_model, "predict": write_predictions}[job_name](*arguments)
