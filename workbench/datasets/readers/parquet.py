"""The reader for Parquet files and directories."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar
from urllib.parse import unquote

import polars as pl

from workbench.core.columns import Role
from workbench.core.errors import InputError, format_truncated_list
from workbench.core.progress import Progress
from workbench.core.system.limits import FILE_SIZE_LIMIT, check_dense_size
from workbench.datasets.files import get_chunk_size, get_format_suffix, read_bytes, translate_read_errors
from workbench.datasets.schema.raw_table import ChunkSource, RawTable
from workbench.datasets.schema.reader import TableReader
from workbench.datasets.schema.typed_frames import build_table_from_declared_types, unify_chunk_schemas

_SUFFIXES = (".parquet", ".pq")
_HIDDEN_PREFIXES = (".", "_")  # as in Spark's _SUCCESS and checksum files
_SAMPLE_ROWS = 1_000
_CHUNK_SIZE_FACTOR = 2  # chunks are larger than for text, since rows need no parsing and each read has overhead


@dataclass(frozen=True, kw_only=True)
class ParquetReader(TableReader):
    """A Parquet file, or a directory of Parquet parts."""

    name: ClassVar[str] = "parquet"

    @classmethod
    def can_read(cls, path: Path) -> bool:
        if not path.is_dir():
            return get_format_suffix(path) in _SUFFIXES
        part_paths = _list_parts(path)
        return bool(part_paths) and all(part.suffix.lower() in _SUFFIXES for part in part_paths)

    def open_chunks(self, progress: Progress) -> ChunkSource:
        path = self.path
        if path.suffix.lower() != get_format_suffix(path):  # a compressed file does not allow random access
            return super().open_chunks(progress)
        with translate_read_errors("Parquet", path):
            lazy_frame, metadata = _scan_path(path)
            row_count = lazy_frame.select(pl.len()).collect().item()
            sample = lazy_frame.head(_SAMPLE_ROWS).collect()
        chunk_bytes = _CHUNK_SIZE_FACTOR * get_chunk_size()
        rows_per_chunk = max(int(chunk_bytes * len(sample) / max(sample.estimated_size(), 1)), 1)

        def iter_tables() -> Iterator[RawTable]:
            for start in range(0, max(row_count, 1), rows_per_chunk):
                progress.report_stage(f"reading {path.name}", start / max(row_count, 1))
                with translate_read_errors("Parquet", path):
                    table = _build_table(lazy_frame.slice(start, rows_per_chunk).collect(), metadata)
                yield table

        return iter_tables if row_count <= rows_per_chunk else unify_chunk_schemas(iter_tables)

    def read_table(self, path: Path, progress: Progress) -> RawTable:
        with translate_read_errors("Parquet", path):
            if path.is_dir():
                total_size = sum(part.stat().st_size for part in _list_parts(path))
                FILE_SIZE_LIMIT.enforce(total_size / 1e6, f"{path.name} holds", "data.source")
                lazy_frame, metadata = _scan_path(path)
            else:
                content = read_bytes(path, progress)
                lazy_frame = pl.scan_parquet(io.BytesIO(content))
                metadata = pl.read_parquet_metadata(io.BytesIO(content))
            row_count = lazy_frame.select(pl.len()).collect().item()
            check_dense_size(row_count, len(lazy_frame.collect_schema()), path.name, "data.source")
            return _build_table(lazy_frame.collect(), metadata)


def _list_parts(directory: Path) -> list[Path]:
    """Return the visible files under `directory`, with part.2 before part.10."""
    part_paths = []
    for parent, directory_names, file_names in directory.walk():
        directory_names[:] = [name for name in directory_names if not name.startswith(_HIDDEN_PREFIXES)]
        part_paths += [parent / name for name in file_names if not name.startswith(_HIDDEN_PREFIXES)]
    return sorted(part_paths, key=lambda part: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(part)))


def _scan_path(path: Path) -> tuple[pl.LazyFrame, dict[str, str]]:
    """Return the table in the file or directory `path`, and the metadata of its first part."""
    if not path.is_dir():
        return pl.scan_parquet(path, glob=False, hive_partitioning=False), pl.read_parquet_metadata(path)
    part_paths = _list_parts(path)
    _check_single_split(path, part_paths)
    tables = []
    for part_path in part_paths:
        keys = _parse_partition_keys(part_path.relative_to(path))
        table = pl.scan_parquet(part_path, glob=False, hive_partitioning=False)
        stored_names = table.collect_schema().names()
        key_columns = [pl.lit(value, pl.String).alias(name) for name, value in keys.items() if name not in stored_names]
        # Partition keys come first, since the last column is the default class.
        tables.append(table.select(*key_columns, pl.all()))
    column_names = tables[0].collect_schema().names()
    for part_path, table in zip(part_paths, tables, strict=True):
        differing_names = sorted(set(column_names) ^ set(table.collect_schema().names()))
        if differing_names:
            problem = f"{part_paths[0].name} and {part_path.name} differ in their columns"
            raise InputError(f"{problem}: {format_truncated_list(differing_names)}", "data.source")
    tables = [_reorder_columns(table, column_names) for table in tables]
    return pl.concat(tables, how="vertical_relaxed"), pl.read_parquet_metadata(part_paths[0])


def _reorder_columns(table: pl.LazyFrame, column_names: Sequence[str]) -> pl.LazyFrame:
    """Return `table` with its columns in the order of `column_names`."""
    # Selection is by index, since polars reads a name such as `*` or `^x$` as a pattern.
    index_by_name = {name: index for index, name in enumerate(table.collect_schema().names())}
    return table.select(pl.nth([index_by_name[name] for name in column_names]))


def _parse_partition_keys(relative_path: Path) -> dict[str, str | None]:
    """Return the column values in the `name=value` directories of `relative_path`."""
    pairs = [name.split("=", 1) for name in relative_path.parent.parts if "=" in name]
    return {name: None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for name, value in pairs}


def _check_single_split(directory: Path, part_paths: Sequence[Path]) -> None:
    """Raise InputError if `part_paths` are named as training and test files, which are not parts of one table."""
    pattern = re.compile(r"(?<![a-z=])(train|test|valid|validation|val|dev)(?![a-z])")
    relative_names = [part.relative_to(directory).as_posix().lower() for part in part_paths]
    split_names = {match[1] for match in map(pattern.search, relative_names) if match}
    if len(split_names) > 1:
        problem = f"{directory.name} holds files of several splits ({format_truncated_list(sorted(split_names))})"
        raise InputError(f"{problem}; open the training file, and name the test file in data.test", "data.source")


def _build_table(frame: pl.DataFrame, metadata: dict[str, str]) -> RawTable:
    """Return `frame` as a table that starts with the pandas index columns named in the file's `metadata`."""
    table = build_table_from_declared_types(frame)
    names = table.frame.columns
    declared_index = json.loads(metadata.get("pandas", "{}")).get("index_columns", [])
    # A tool that rewrites the file may drop pandas' metadata, but keeps its name for an unnamed index.
    unnamed_index_names = [name for name in names if re.fullmatch(r"__index_level_\d+__", name)]
    index_names = [name for name in names if name in declared_index or name in unnamed_index_names]
    return replace(
        table,
        # pandas writes its index last, where it would be mistaken for the class.
        frame=table.frame[list(dict.fromkeys([*index_names, *names]))],
        declared_roles={**table.declared_roles, **dict.fromkeys(unnamed_index_names, Role.ID)},
    )
