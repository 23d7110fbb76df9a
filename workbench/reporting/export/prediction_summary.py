"""The JSON file of `workbench predict --summary`."""

import json
import math
from pathlib import Path

from workbench.experiments.inference.prediction import Prediction


def write_summary(prediction: Prediction, path: Path) -> None:
    """Write the row count, the metrics and the drift of each column of `prediction` to `path`."""
    summary = {
        "rows": prediction.row_count,
        "metrics": {name: _to_json_number(value) for name, value in prediction.metrics.items()},
        "drift": prediction.drift.to_records() if prediction.drift else [],
    }
    path.write_text(json.dumps(summary, indent=2, ensure_ascii=False, allow_nan=False) + "\n", encoding="utf-8")


def _to_json_number(value: float | None) -> float | None:
    """Return `value`, or None if it is infinite or NaN, which JSON cannot represent."""
    return float(value) if value is not None and math.isfinite(value) else None
