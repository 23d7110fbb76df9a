"""Sentence encoders from the Hugging Face Hub. The hub is contacted only for files that are not cached."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from workbench.core.progress import Progress
from workbench.core.system.subprocess_pool import run_in_subprocess

TOKENIZER_FILE = "tokenizer.json"
_MAX_TIMEOUT_SECONDS = 2**31 // 1000  # httpcore2 2.19 raises OverflowError for a longer timeout


def fetch_snapshot(name: str, revision: str | None, onnx_files: Sequence[str], progress: Progress) -> Path:
    """Return the directory with the tokenizer and the first available of `onnx_files`. Its name is the commit hash.

    `name` is the repository, and `revision` a commit hash, or None for the main branch.
    """
    from huggingface_hub import try_to_load_from_cache

    find_cached = partial(try_to_load_from_cache, name, revision=revision)
    tokenizer_path = find_cached(TOKENIZER_FILE)
    if isinstance(tokenizer_path, str) and any(isinstance(find_cached(onnx_file), str) for onnx_file in onnx_files):
        return Path(tokenizer_path).parent
    progress.report_stage(f"downloading {name}")
    return run_in_subprocess(partial(_download_snapshot, name, revision, onnx_files), progress)


def _download_snapshot(name: str, revision: str | None, onnx_files: Sequence[str]) -> Path:
    """Download the repository `name`, and return its snapshot directory.

    This must run in a child process, where huggingface_hub has not yet read its settings from the environment.
    """
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    for variable in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
        if os.environ.get(variable):
            os.environ[variable] = str(min(int(os.environ[variable]), _MAX_TIMEOUT_SECONDS))
    from huggingface_hub import hf_hub_download, list_repo_files

    snapshot = Path(hf_hub_download(name, TOKENIZER_FILE, revision=revision)).parent
    filenames = list_repo_files(name, revision=snapshot.name)
    onnx_file = next((candidate for candidate in onnx_files if candidate in filenames), None)
    if onnx_file:
        # External weights are downloaded before the ONNX file, whose presence marks the download as complete.
        for filename in sorted(filenames, reverse=True):
            if filename.startswith(onnx_file):
                hf_hub_download(name, filename, revision=snapshot.name)
    return snapshot
