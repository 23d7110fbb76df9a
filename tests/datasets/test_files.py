"""Tests of decompression, decoding, and the limits on JSON structure."""

import json
from compression import zstd
from pathlib import Path

import pytest

import workbench
from workbench.core.progress import Progress
from workbench.datasets.files import open_text_chunks, read_text, translate_read_errors

CSV_BYTES = ("x,y\n" + "".join(f"{index % 7},{index % 2}\n" for index in range(40))).encode()
COMPRESSED_BYTES = zstd.compress(CSV_BYTES)


@pytest.mark.parametrize(
    "compressed",
    [COMPRESSED_BYTES, zstd.compress(CSV_BYTES[:50]) + zstd.compress(CSV_BYTES[50:])],
    ids=["one frame", "two frames"],
)
def test_zstandard_file_equals_uncompressed_file(write_file, compressed):
    expected = workbench.survey(write_file("t.csv", CSV_BYTES)).dataset
    assert workbench.survey(write_file("t.csv.zst", compressed)).dataset.fingerprint == expected.fingerprint


@pytest.mark.parametrize(
    "compressed",
    [COMPRESSED_BYTES[:-5], CSV_BYTES, COMPRESSED_BYTES + b"more"],
    ids=["truncated", "uncompressed", "trailing bytes"],
)
def test_corrupt_zstandard_error_names_file(write_file, compressed):
    with pytest.raises(workbench.InputError, match=r"t\.csv\.zst is corrupt or truncated"):
        workbench.survey(write_file("t.csv.zst", compressed))


@pytest.mark.parametrize("template", ["{}\n", "[{}]"])
@pytest.mark.parametrize(("opening", "closing"), [('{"a":', "}"), ("[", "]"), ('{"]}\\"\\\\":[', "]}")])
def test_deeply_nested_json_is_rejected(write_file, template, opening, closing):
    record = '{"y":1,"x":' + opening * 100 + "1" + closing * 100 + "}"
    with pytest.raises(workbench.InputError, match=r"needs flattening.* set WORKBENCH_MAX_NESTING"):
        workbench.survey(write_file("t.json", template.format(record)))


def test_brackets_in_json_strings_are_not_nesting(write_file):
    records = [{"note": '\\"' + "[{" * 30 + "\\", "x": index % 3, "y": index % 2} for index in range(20)]
    assert len(workbench.survey(write_file("t.jsonl", "\n".join(map(json.dumps, records)))).dataset) == 20


@pytest.mark.parametrize(("variable", "limit"), [("WORKBENCH_MAX_COLUMNS", "100"), ("WORKBENCH_MAX_MEMORY_MB", "1")])
def test_json_with_distinct_keys_per_record_is_rejected(write_file, monkeypatch, variable, limit):
    monkeypatch.setenv(variable, limit)
    with pytest.raises(workbench.InputError, match=variable):
        workbench.survey(
            write_file("t.json", json.dumps([{"x": {f"k{index}": 1}, "y": index % 2} for index in range(1_000)]))
        )


def test_translate_read_errors_propagates_memory_error():
    with pytest.raises(MemoryError), translate_read_errors("Parquet", Path("t.parquet")):
        raise MemoryError


@pytest.mark.parametrize("line_count", [1, 300, 301])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_text_chunks_equal_whole_text_in_any_encoding(write_file, monkeypatch, encoding, line_count):
    monkeypatch.setenv("WORKBENCH_PIECE_MB", "0.001")
    text = "city,label\n" + "Oslo,yes\n" * line_count + "Zürich Köln,no\n" + "Oslo,yes\n" * line_count
    path = write_file("t.csv", text.replace("\n", "\r\n").encode(encoding))
    assert read_text(path, Progress()) == text
    assert "".join(open_text_chunks(path, Progress())()) == text


def test_ansi_escape_sequences_are_text(write_file):
    text = "message,label\n" + "\x1b[31mfailed\x1b[0m,a\n" * 5
    assert read_text(write_file("t.csv", text), Progress()) == text


def test_read_text_keeps_many_control_characters(write_file):
    text = "x,y\n" + "\x02a,b\n" * 5
    assert read_text(write_file("t.csv", text), Progress()) == text
