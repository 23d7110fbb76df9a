"""A Numba dispatcher whose disk cache can neither fail a call nor supply corrupt code."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.sigutils import normalize_signature

from workbench.core.arrays import compute_digest

CHECKSUM_SUFFIX = ".checksum"


class CachingDispatcher(CPUDispatcher):  # type: ignore[misc]
    """Numba verifies nothing that it reads from its cache, and lets read and write errors reach the caller."""

    def __init__(self, function: Callable[..., Any], options: Mapping[str, object]) -> None:
        """Compile `function` on demand with `options`. Raise RuntimeError if no cache directory is writable."""
        super().__init__(function, targetoptions=dict(options))
        self.enable_caching()
        self.cache_directory = Path(self.stats.cache_path)
        self.file_prefix = f"{Path(function.__code__.co_filename).stem}.{function.__qualname__}"
        self.checksum_path = self.cache_directory / f"{self.file_prefix}{CHECKSUM_SUFFIX}"

    @global_compiler_lock  # type: ignore[untyped-decorator]
    def compile(self, signature: Any) -> Any:
        """Load or compile the overload for `signature`, and return its entry point."""
        argument_types = tuple(normalize_signature(signature)[0])
        if argument_types not in self.overloads:
            with suppress(Exception):  # an error in the function itself is raised again below
                self._compile_with_cache(signature)
        if argument_types not in self.overloads:
            # The cache was unreadable, or concurrent writers left another signature's code under this one.
            with suppress(OSError):
                self._delete_cache_files()
            uncached = CPUDispatcher(self.py_func, targetoptions=self.targetoptions)
            uncached.compile(signature)
            self.add_overload(uncached.overloads[argument_types])
        return self.overloads[argument_types].entry_point

    def _compile_with_cache(self, signature: Any) -> None:
        checksum = self._compute_checksum()
        if not self.checksum_path.exists() or self.checksum_path.read_bytes() != checksum:
            self._delete_cache_files()
        super().compile(signature)
        if self.stats.cache_misses[signature]:
            self.checksum_path.write_bytes(self._compute_checksum())

    def _list_cache_files(self) -> list[Path]:
        return sorted(self.cache_directory.glob(f"{self.file_prefix}-*.nb[ic]"))

    def _compute_checksum(self) -> bytes:
        return compute_digest(*(path.read_bytes() for path in self._list_cache_files())).encode()

    def _delete_cache_files(self) -> None:
        for path in self._list_cache_files():
            path.unlink(missing_ok=True)
