"""The directory of one stored run: JSON, TOML and npz files, each of which is written atomically."""

import json
import os
import platform
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from workbench.core.dataset import Dataset
from workbench.core.display_names import CASE_KEY
from workbench.core.errors import InputError, describe_error
from workbench.core.expectations import Check
from workbench.core.issues import RunWarning
from workbench.core.progress import Progress
from workbench.core.system.disk_cache import remove_cached_data
from workbench.core.system.paths import write_private_text
from workbench.core.system.versions import get_versions
from workbench.experiments.config.experiment import Experiment
from workbench.experiments.config.toml_io import from_toml, with_explicit_defaults
from workbench.experiments.results.audit_findings import Finding
from workbench.experiments.results.fit import IMPORTED, FitResult
from workbench.experiments.results.run import COMPLETE_STATUSES, Run
from workbench.experiments.results.test_set_reuse import hash_configs_by_test_set
from workbench.experiments.storage.codec import Codec, CorruptFileError, is_valid_archive
from workbench.experiments.storage.dataset_cache import load_fit_dataset
from workbench.experiments.storage.field_names import from_json_object, to_json_object, to_python_names, to_stored_names
from workbench.experiments.storage.liveness import is_owner_alive
from workbench.experiments.storage.migrations import FORMAT_VERSION
from workbench.experiments.storage.stored_classes import import_stored_classes

# The types of the entries of run.json, by stored name. Those of the first table are passed to `Run` unchanged.
_RUN_FIELD_TYPES: dict[str, type] = {
    "title": str, "about": str, "kind": str, "status": str, "planned": int, "reused": int, "seconds": float,
    "view": dict, "skipped": dict, "file": str,
}  # fmt: skip
_EXTRA_FIELD_TYPES: dict[str, type] = {
    "started": float, "finished": int, "owner": dict, "swept": list, "log_keys": list, "checks": list, "notes": list,
}  # fmt: skip


class RunDirectory:
    """A reader and writer for the files of one stored run."""

    def __init__(self, path: Path) -> None:
        """Refer to the directory `path`, whose name is the run id. No file is accessed."""
        self.path = path
        self.id = path.name
        self._fit_cache: dict[str, FitResult] = {}

    @cached_property
    def codec(self) -> Codec:
        """The codec for the run's npz files."""
        import_stored_classes()
        return Codec(self.path / "shared")

    @cached_property
    def experiment(self) -> Experiment:
        """The stored experiment."""
        return from_toml(self._read_experiment_toml(self.read_header()))

    @property
    def is_running(self) -> bool:
        """Whether a live process is executing the run."""
        with suppress(CorruptFileError):
            return bool(self.read_header()["status"] == "running")
        return False

    def read_header(self) -> dict[str, Any]:
        """Return the content of run.json, with the current status and any `name`.

        Raise CorruptFileError if the file is corrupt or has a newer format.
        """
        try:
            header: dict[str, Any] = {"file": ""} | json.loads((self.path / "run.json").read_bytes())
            if header["format"] > FORMAT_VERSION:
                raise CorruptFileError(f"run {self.id} was stored by a newer workbench; upgrade to open it")
            for name, field_type in (_RUN_FIELD_TYPES | _EXTRA_FIELD_TYPES).items():
                header[name] = field_type(header[name])
            self._reconcile_status(header)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise self._build_corruption_error(error) from None
        with suppress(OSError):
            header["name"] = (self.path / "name.txt").read_text("utf-8", "replace")
        return header

    def write_header(self, run: Run, started: float) -> None:
        """Write run.json and experiment.toml for `run`, which began at the Unix time `started`."""
        run_fields = to_python_names("run", dict.fromkeys((*_RUN_FIELD_TYPES, "swept", "log_keys")))
        header = {
            "format": FORMAT_VERSION,
            **to_stored_names("run", {name: getattr(run, name) for name in run_fields}),
            "started": started,
            "finished": len(run.finished),
            "owner": {"host": platform.node(), "pid": os.getpid()},
            "versions": {"workbench": version("workbench"), **get_versions()},
            "fingerprints": {fit.dataset_title: fit.fingerprint for fit in run.fits},
            "checks": [to_json_object(check) for check in run.checks],
            "notes": [to_json_object(note) for note in run.notes],
            "tries": {} if run.status == "running" else hash_configs_by_test_set(run),
        }
        write_private_text(run.experiment, self.path / "experiment.toml")
        write_private_text(json.dumps(header), self.path / "run.json")

    def snapshot(self, progress: Progress | None = None) -> Run:
        """Return the run with the fits that are stored so far. A corrupt fit is skipped with a warning."""
        header = self.read_header()
        fits, load_warnings = self._load_fits(header, progress)
        if header["status"] in COMPLETE_STATUSES and len(fits) < header["planned"]:
            header["status"] = "interrupted"
        stored_warnings = [from_json_object(RunWarning, note) for note in header["notes"]]
        return Run(
            **to_python_names("run", {name: header[name] for name in _RUN_FIELD_TYPES}),
            name=header.get("name", ""),
            id=self.id,
            experiment=self._read_experiment_toml(header),
            fits=tuple(sorted(fits, key=lambda fit: fit.number)),
            swept_keys=tuple(header["swept"]),
            log_axis_keys=tuple(header["log_keys"]),
            checks=tuple(from_json_object(Check, check) for check in header["checks"]),
            notes=(*load_warnings, *stored_warnings),
            audit=self.load_audit(),
            load_dataset=self.load_dataset,
            find_evaluated_configs=self.find_evaluated_configs,
        )

    def load_dataset(self, fit: FitResult) -> Dataset:
        """Return the dataset of `fit`, from the run's own copy if that is valid, and otherwise from the source."""
        copy_path = self.path / "data" / f"{fit.fingerprint}.npz"

        def load_stored_copy() -> Dataset | None:
            return self.codec.load(copy_path) if is_valid_archive(copy_path) else None

        return load_fit_dataset(fit, self.path, load_stored_copy)

    def load_audit(self) -> tuple[Finding, ...]:
        """Return the stored audit findings, or an empty tuple if audit.json is missing or corrupt."""
        with suppress(OSError, ValueError, TypeError):
            json_objects = json.loads((self.path / "audit.json").read_bytes())
            return tuple(from_json_object(Finding, json_object) for json_object in json_objects)
        return ()

    def save_audit(self, findings: Sequence[Finding]) -> None:
        """Write `findings` to audit.json."""
        json_objects = [to_json_object(finding) for finding in findings]
        write_private_text(json.dumps(json_objects), self.path / "audit.json")

    def load_text_fingerprints(self) -> set[str]:
        """Return the fingerprints of the run's text columns, whose cache entries survive the deletion of other runs."""
        with suppress(OSError, ValueError):
            return set((self.path / "texts.txt").read_text("ascii").split())
        return set()

    def save_text_fingerprints(self, fingerprints: Iterable[str]) -> None:
        """Write the `fingerprints` of the run's text columns to texts.txt."""
        write_private_text("\n".join(sorted(fingerprints)), self.path / "texts.txt")

    def find_evaluated_configs(self, dataset_title: str, test_set_hash: str) -> set[str]:
        """Return the hashes of the configs that any stored run evaluated on the test set `test_set_hash`.

        A header before format 3 does not list them, so such a run is loaded if it used `dataset_title`.
        """
        config_hashes: set[str] = set()
        for header_path in self.path.parent.glob("[!.]*/run.json"):
            with suppress(OSError, ValueError, KeyError, CorruptFileError):
                header = json.loads(header_path.read_bytes())
                if "tries" in header:
                    config_hashes.update(header["tries"].get(test_set_hash, ()))
                elif dataset_title in header["fingerprints"]:
                    run = RunDirectory(header_path.parent).snapshot()
                    config_hashes.update(hash_configs_by_test_set(run).get(test_set_hash, ()))
        return config_hashes

    def get_fit_paths(self) -> Mapping[str, Path]:
        """Return the path of each stored fit, keyed by file stem."""
        return {path.stem: path for path in (self.path / "fits").glob("*.npz")}

    def find_misattributed_fits(self, header: Mapping[str, Any]) -> list[str]:
        """Return the file stems of imported predictions that a run before format 3 reused as its own fits."""
        if header["format"] >= 3 or not header["reused"]:
            return []
        return [stem for stem, fit in self._fit_metadata.items() if fit.model_name == IMPORTED]

    def set_name(self, name: str) -> None:
        """Write `name` to name.txt, without checking that it is unique."""
        write_private_text(name.strip(), self.path / "name.txt")

    def cancel(self) -> None:
        """Create the marker file that tells the owning process, on any host, to stop the run."""
        write_private_text("", self.path / "cancel")

    def delete(self) -> None:
        """Delete the directory, and the cached text data that no other run uses. Raise InputError if it is running."""
        if self.is_running:
            raise InputError(f"run {self.id} is still running; cancel it first")
        other_runs = [RunDirectory(path) for path in self.path.parent.glob("[!.]*") if path != self.path]
        retained_fingerprints = {fingerprint for run in other_runs for fingerprint in run.load_text_fingerprints()}
        remove_cached_data(retained_fingerprints)
        hidden_path = self.path.rename(self.path.with_name(f".{self.id}"))  # so that a partial run is never listed
        with suppress(FileNotFoundError):  # another process's cleanup removed it first
            shutil.rmtree(hidden_path)

    @cached_property
    def _fit_metadata(self) -> dict[str, FitResult]:
        """Each readable fit without its arrays, keyed by file stem."""
        fit_by_stem = {}
        for stem, path in self.get_fit_paths().items():
            with suppress(CorruptFileError):
                fit_by_stem[stem] = self.codec.load(path, load_arrays=False)
        return fit_by_stem

    def _reconcile_status(self, header: dict[str, Any]) -> None:
        """Update `status` and `finished` in `header` to match the owning process and the fit files."""
        # On a nearly full disk, writing the small header can succeed after writing a fit has failed.
        stored_count = len(self.get_fit_paths()) - len(self.find_misattributed_fits(header))
        if header["status"] == "running":
            header["finished"] = stored_count
            if not is_owner_alive(self.path, **header["owner"]):
                header["status"] = "interrupted"
        elif stored_count < header["planned"]:
            header["finished"] = min(header["finished"], stored_count)
            if header["status"] in COMPLETE_STATUSES:
                header["status"] = "interrupted"
        elif header["status"] == "done" and not header["finished"]:  # version 0.2.0 had no status "failed"
            header["status"] = "failed"

    def _load_fits(
        self, header: Mapping[str, Any], progress: Progress | None
    ) -> tuple[list[FitResult], list[RunWarning]]:
        """Return the stored fits, and warnings about those that are skipped as corrupt or misattributed."""
        fits: list[FitResult] = []
        load_warnings = []
        path_by_stem = self.get_fit_paths()
        misattributed_stems = self.find_misattributed_fits(header)
        if misattributed_stems:
            cause = "they were imported predictions, which version 0.2.0 attributed to this model"
            message = f"{len(misattributed_stems)} fits are skipped: {cause}. Run the experiment again."
            load_warnings.append(RunWarning(message))
        for stem in path_by_stem.keys() - misattributed_stems:
            if stem not in self._fit_cache:
                if progress:
                    progress.report_stage("opening the run", len(fits) / max(header["planned"], 1))
                try:
                    # If another thread has loaded the fit meanwhile, its instance is kept.
                    self._fit_cache.setdefault(stem, self.codec.load(path_by_stem[stem]))
                except CorruptFileError as error:
                    fit_number = stem.split("-")[0]
                    load_warnings.append(RunWarning(f"Fit {fit_number} is skipped: {error}."))
                    continue
            fits.append(self._fit_cache[stem])
        return fits, load_warnings

    def _read_experiment_toml(self, header: Mapping[str, Any]) -> str:
        """Return the text of experiment.toml. Before format 4, add the default values that the fits recorded."""
        try:
            text = (self.path / "experiment.toml").read_text("utf-8")
            if header["format"] >= 4 or header["kind"] == "imported":
                return text
            fits = [fit for fit in self._fit_metadata.values() if fit.model_name != IMPORTED]
            fit_params = [{**fit.params, CASE_KEY: fit.swept_params.get(CASE_KEY)} for fit in fits]
            return with_explicit_defaults(text, fit_params)
        except (OSError, ValueError) as error:
            raise self._build_corruption_error(error) from None

    def _build_corruption_error(self, cause: Exception) -> CorruptFileError:
        """Return the error that reports `cause` as corruption of this run."""
        return CorruptFileError(f"run {self.id} is corrupt ({describe_error(cause)})")
