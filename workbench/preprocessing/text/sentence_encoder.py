"""Loading and inference of ONNX sentence encoders."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Self

import numpy as np

from workbench.core.arrays import Array, compute_digest
from workbench.core.errors import Cancelled, InputError, WorkbenchError, describe_error, format_truncated_list
from workbench.core.progress import Progress
from workbench.core.serialization import Stored
from workbench.core.system.lru_cache import LruCache
from workbench.preprocessing.text.hub import TOKENIZER_FILE, fetch_snapshot

INFERENCE_LIBRARIES = ("onnxruntime", "tokenizers")
_REQUIRED_LIBRARIES = (*INFERENCE_LIBRARIES, "huggingface_hub")
_MAX_TOKENS = 128  # inference time is proportional to it, and these models are trained on short passages
_ONNX_FILES = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")  # fastest first
_OPTION_KEY = "features.embedding"
_runtime_cache: LruCache[EncoderRuntime] = LruCache(2)


@dataclass(frozen=True)
class SentenceModel(Stored, tag="sentence-model"):
    """A reference to a sentence encoder. Its weights remain in their directory, or in the hub's cache."""

    name: str
    onnx_file: str
    fingerprint: str
    dimension: int
    revision: str | None = None  # the hub's commit hash; None for a directory, and before format 4

    @classmethod
    def from_name(cls, name: str, progress: Progress) -> SentenceModel:
        """Load the encoder in the directory or hub repository `name`, and return a reference to it."""
        directory, onnx_file = _find_model_files(name, None, _ONNX_FILES, progress)
        runtime = _load_runtime(directory, onnx_file, progress)
        revision = None if Path(name).expanduser().is_dir() else directory.name
        return cls(name, onnx_file, runtime.fingerprint, runtime.dimension, revision)

    def load_runtime(self, progress: Progress) -> EncoderRuntime:
        """Return this encoder's runtime. Raise InputError if its files are unavailable or have changed."""
        try:
            runtime = _load_runtime(*self._find_files(progress), progress)
        except InputError as error:
            problem = f"the encoder that this model used is unavailable: {error.message}"
            raise InputError(f"{problem}; if it is in a local directory, set this key to it", _OPTION_KEY) from None
        if runtime.fingerprint != self.fingerprint:
            message = f"'{self.name}' has changed since this model used it; restore it, or run again"
            raise InputError(message, _OPTION_KEY)
        return runtime

    def _find_files(self, progress: Progress) -> tuple[Path, str]:
        """Return the directory and ONNX file of the pinned revision, or else of the main branch.

        A mirror may hold the same files under another commit hash.
        """
        if self.revision:
            with suppress(InputError):
                return _find_model_files(self.name, self.revision, (self.onnx_file,), progress)
        return _find_model_files(self.name, None, (self.onnx_file,), progress)

    def anonymize(self) -> Self:
        directory = Path(self.name).expanduser()
        return replace(self, name=directory.name) if directory.is_absolute() or directory.exists() else self

    def get_privacy_notice(self) -> str:
        name = self.anonymize().name
        source = "which is downloaded on first use" if "/" in name else "whose directory must be beside the file"
        return f"It needs the `embeddings` extra and the sentence encoder {name}, {source}."


class EncoderRuntime:
    """A thread-safe ONNX inference session with its tokenizer."""

    def __init__(self, onnx_path: Path, tokenizer_path: Path, fingerprint_paths: tuple[Path, ...]) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # onnxruntime reads it on import
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        onnxruntime.disable_telemetry_events()  # in case the caller imported it first
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # documents are embedded in parallel instead
        options.log_severity_level = 4  # log output would corrupt the screen, and errors are raised anyway
        self._session = onnxruntime.InferenceSession(onnx_path, options, ["CPUExecutionProvider"])
        self._input_names = [node.name for node in self._session.get_inputs()]
        tokenizer = Tokenizer.from_file(tokenizer_path).compile()
        self._tokenize = partial(tokenizer.encode, padding=None, truncation=Truncation(max_length=_MAX_TOKENS))
        self.fingerprint = compute_digest(*(path.read_bytes() for path in fingerprint_paths))
        self.dimension = len(self.embed_text("sample text"))

    def embed_text(self, text: str) -> Array:
        """Return the L2-normalized mean of the token embeddings of `text`.

        Texts are not batched: dynamic quantization uses the range of a whole batch, so they would affect each other.
        """
        encoding = self._tokenize(text)
        values_by_input = {
            "input_ids": encoding.ids,
            "attention_mask": encoding.attention_mask,
            "token_type_ids": encoding.type_ids,
        }
        inputs = {name: np.array([values_by_input[name]], np.int64) for name in self._input_names}
        token_embeddings = self._session.run(None, inputs)[0]
        if token_embeddings.ndim != 3:
            raise WorkbenchError(f"expected one embedding per token; got output shape {token_embeddings.shape}")
        embedding_sum = token_embeddings[0].sum(axis=0, dtype=np.float32)
        return np.asarray(embedding_sum / np.linalg.norm(embedding_sum))


def _load_runtime(directory: Path, onnx_file: str, progress: Progress) -> EncoderRuntime:
    """Return the runtime for `onnx_file` in `directory`, from the cache unless a file was modified."""
    onnx_path = directory / onnx_file
    tokenizer_path = directory / TOKENIZER_FILE
    paths = (tokenizer_path, *sorted(directory.glob(f"{onnx_file}*")))  # the pattern includes external weights
    try:
        cache_key = tuple((path, path.stat().st_mtime_ns, path.stat().st_size) for path in paths)
        create_runtime = partial(EncoderRuntime, onnx_path, tokenizer_path, paths)
        return _runtime_cache.get_or_compute(cache_key, create_runtime, progress)
    except Cancelled:
        raise
    except Exception as error:  # onnxruntime's errors share no other base class
        message = f"{onnx_path} cannot be run as a sentence encoder ({describe_error(error)})"
        raise InputError(message, _OPTION_KEY) from None


def _find_model_files(
    name: str, revision: str | None, onnx_files: tuple[str, ...], progress: Progress
) -> tuple[Path, str]:
    """Return the directory of the encoder `name`, downloaded if necessary, and the first of `onnx_files` in it."""
    if not all(map(find_spec, _REQUIRED_LIBRARIES)):
        hint = "onnxruntime has no build for Python 3.15 yet, so use 3.14"
        message = f"embeddings need three libraries: pip install {' '.join(_REQUIRED_LIBRARIES)} ({hint})"
        raise InputError(message, _OPTION_KEY)
    directory = Path(name).expanduser()
    if not directory.is_dir():
        if not re.fullmatch(r"\w[\w.-]*/[\w.-]+", name):
            message = f"'{name}' is not a directory, nor a hub name such as Xenova/all-MiniLM-L6-v2"
            raise InputError(message, _OPTION_KEY)
        try:
            directory = fetch_snapshot(name, revision, onnx_files, progress)
        except WorkbenchError as error:
            message = f"'{name}' is not a directory, and could not be downloaded from huggingface.co ({error})"
            raise InputError(message, _OPTION_KEY) from None
    for onnx_file in onnx_files:
        if (directory / onnx_file).is_file() and (directory / TOKENIZER_FILE).is_file():
            return directory, onnx_file
    required_files = f"{TOKENIZER_FILE} and one of {format_truncated_list(onnx_files)}"
    raise InputError(f"'{name}' is not an ONNX sentence encoder: it needs {required_files}", _OPTION_KEY)
