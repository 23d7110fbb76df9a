"""Tests of the size limit on compressed files."""

import bz2
import gzip
import lzma
import tracemalloc
import zipfile
from compression import zstd
from pathlib import Path

import numpy as np
import pytest

from workbench.core.errors import InputError
from workbench.core.progress import Progress
from workbench.datasets.files import open_text_chunks, read_bytes

COMPRESSORS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd.compress}
BLOCK = b"a" * 10_000_000


def assert_rejected_with_bounded_memory(read_file, path):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="WORKBENCH_MAX_FILE_MB"):
            read_file(path, Progress())
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 120e6


@pytest.mark.parametrize("read_file", [read_bytes, open_text_chunks])
@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_oversized_stream_is_rejected_with_bounded_memory(write_file, suffix, read_file):
    assert_rejected_with_bounded_memory(read_file, write_file(f"t.csv.{suffix}", COMPRESSORS[suffix](BLOCK) * 600))


def test_oversized_stream_with_incompressible_start_is_rejected_with_bounded_memory(write_file, monkeypatch):
    monkeypatch.setenv("WORKBENCH_MAX_FILE_MB", "300")
    noise = zstd.compress(np.random.default_rng(0).bytes(1_000_000))
    assert_rejected_with_bounded_memory(read_bytes, write_file("t.csv.zst", noise + zstd.compress(BLOCK) * 40))


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD])
def test_oversized_zip_member_is_rejected_with_bounded_memory(monkeypatch, method):
    monkeypatch.setenv("WORKBENCH_MAX_FILE_MB", "150")
    with zipfile.ZipFile("t.zip", "w", method, compresslevel=1) as archive, archive.open("t.csv", "w") as member:
        member.writelines([BLOCK] * 16)
    assert_rejected_with_bounded_memory(read_bytes, Path("t.zip"))


def test_highly_compressed_file_within_limit_is_read_completely(write_file):
    assert read_bytes(write_file("t.csv.zst", zstd.compress(BLOCK) * 8), Progress()) == BLOCK * 8
