"""Benchmarks of every recipe, reader, model, view and export, through Python, the command line and the app.

Python is timed in a process that has imported the API; the command line and the app, from their launch.
"""

import json
import shutil
import subprocess
import sys
import time

from benchmarks.commands import WORKBENCH
from benchmarks.generated_files import write_generated_files
from benchmarks.job import get_scratch_path, time_call
from benchmarks.responsiveness import launch_app
from workbench.reporting.views.registry import build_views

SHAPES = ("500 rows, csv", "100,000 rows, csv", "2,000 columns", "100 classes", "long documents")
SLOW_COMBINATIONS = {
    ("svm", SHAPES[1]),
    ("random-forest", SHAPES[1]),
    *(("gradient-boosting", shape) for shape in SHAPES[2:]),
}


def time_in_python(code):
    script = (
        f"import time, workbench as w; w.catalog(); t = time.perf_counter(); {code}; print(time.perf_counter() - t)"
    )
    return float(subprocess.check_output([sys.executable, "-c", script]))


def time_on_command_line(*arguments):
    return time_call(lambda: subprocess.run([WORKBENCH, *map(str, arguments)], capture_output=True, check=True)).seconds


def time_in_app(arguments, *steps):
    """Return the seconds that `steps` take. Each is `(keys, expected text)`, or None to restart the timer."""
    with launch_app(*arguments) as child:
        start_time = time.perf_counter()
        for step in steps:
            if step:
                child.send(step[0])
                child.expect_exact(step[1], timeout=300)
            else:
                start_time = time.perf_counter()
        return time.perf_counter() - start_time


def measure_without_stored_runs(measure, *arguments):
    shutil.rmtree(get_scratch_path("runs"), ignore_errors=True)
    return measure(*arguments)


def time_experiment(experiment):
    return (
        time_in_python(f"w.run({str(experiment)!r}, fresh=True)"),
        time_on_command_line("run", experiment, "--fresh"),
        measure_without_stored_runs(time_in_app, [experiment], ("", "Press r"), ("r", " fits in ")),
    )


def time_recipes(_):
    import workbench

    for name in workbench.recipes():
        yield name, time_experiment(name)


def time_readers(files):
    for name, path in (files | {"Reuters": "reuters", "RCV1 sample": "rcv1-sample", "CTR": "ctr"}).items():
        time_on_command_line("data", "show", path)  # fills the cache of counts
        python = time_in_python(f"w.table(w.survey({str(path)!r}), 'class_counts')")
        yield name, (python, time_on_command_line("data", "show", path), time_in_app([path], ("", "class column")))


def time_models(files):
    from workbench.models import get_model_registry

    for shape in SHAPES:
        for name in sorted(get_model_registry().keys() - {"bayes-optimal"}):
            if (name, shape) not in SLOW_COMBINATIONS:
                lines = f'data.source = "{files[shape]}"\nsplit.kind = "holdout"\nmodel.name = "{name}"'
                get_scratch_path("one.toml").write_text(lines)
                yield f"{name}, {shape}", time_experiment(get_scratch_path("one.toml"))


def build_first_page(view_name):
    import workbench

    run = workbench.open_run()
    build_views(run)[view_name].build_pages(run)[0].build_blocks()


def save_view_state(run, view):
    get_scratch_path("place.json").write_text(json.dumps({"list": "Runs", "key": run.id, "view": view, "files": []}))


def time_views(files):
    import workbench

    for shape in SHAPES:
        run = workbench.run(data=files[shape], sweep={"model.C": [0.1, 1]})
        for name, view in build_views(run).items():
            save_view_state(run, name)
            yield (
                f"{name}, {shape}",
                (
                    time_in_python(f"import benchmarks.interfaces as i; i.build_first_page({name!r})"),
                    time_on_command_line("runs", "show", "last", "--set", f"view.show={name}"),
                    time_in_app([], ("", f" {view.title} ")),
                ),
            )


def time_exports(files):
    import workbench

    for shape in SHAPES:
        run = workbench.run(data=files[shape], sweep={"model.C": [0.1, 1]})
        for file_format, key in {"csv": "a", "md": "m", "tex": "l", "png": "p", "svg": "s", "pdf": "d"}.items():
            view, title = ("errors", " Errors ") if file_format in ("md", "tex") else ("roc", " ROC ")
            save_view_state(run, view)
            names = [] if file_format == "csv" else [view]
            output_directory = get_scratch_path("exported")
            seconds = [
                time_in_python(f"w.export(w.open_run(), {str(output_directory)!r}, {names}, {file_format!r})"),
                time_on_command_line(
                    "runs",
                    "export",
                    "last",
                    "--out",
                    output_directory,
                    "--as",
                    file_format,
                    "--tables",
                    ",".join(names),
                ),
            ]
            shutil.rmtree(output_directory)
            steps = ("", title), ("e", "this view"), (key, "Folder"), (f"{output_directory}\r", "Wrote")
            yield f"{file_format}, {shape}", (*seconds, time_in_app([], *steps))


BENCHMARKS = {
    "wide-recipes": time_recipes,
    "wide-readers": time_readers,
    "wide-models": time_models,
    "wide-views": time_views,
    "wide-exports": time_exports,
}


def report_benchmarks(names):
    files = write_generated_files(get_scratch_path("generated"))
    for name in names:
        print(f"\n| {name}, in seconds | Python | command | app |\n|---|---|---|---|")
        for description, seconds in BENCHMARKS[name](files):
            print(f"| {description} | {' | '.join(f'{value:.2f}' for value in seconds)} |", flush=True)
