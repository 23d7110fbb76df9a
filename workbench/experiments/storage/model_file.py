"""The model file: a zip archive of the header `model.json` and one serialized `Stored` object."""

import json
import re
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from workbench.core.arrays import Array
from workbench.core.errors import InputError, describe_error, format_truncated_list
from workbench.core.serialization import Stored, iter_stored_objects
from workbench.experiments.storage.codec import Codec
from workbench.experiments.storage.migrations import FORMAT_VERSION
from workbench.experiments.storage.stored_classes import import_stored_classes

_HEADER_MEMBER = "model.json"
_MODULE_NAME_PATTERN = re.compile(r"workbench(\.[a-z]\w*)+")
_ZIP_SIGNATURE = b"PK\3\4"
_ZIP_LOCAL_HEADER_BYTES = 30  # the first member's name follows


class _SingleArchiveCodec(Codec):
    """A codec that stores each shared object in the same archive, with its content hash as a name prefix."""

    def __init__(self, members: Any) -> None:
        """Read shared objects from the archive `members`, or add them to it."""
        super().__init__(Path())
        self.members = members

    def _write_shared_members(self, digest: str, members: Mapping[str, Array]) -> None:
        self.members |= {f"{digest}/{name}": array for name, array in members.items()}

    def _read_shared_record(self, digest: str, load_arrays: bool) -> Any:
        prefix = f"{digest}/"
        members = {name.removeprefix(prefix): self.members[name] for name in self.members if name.startswith(prefix)}
        return self.read_records(members, load_arrays)


def is_model_file(path: str | Path) -> bool:
    """Return whether `path` starts like a model file. Only the first bytes are read, so a truncated file counts."""
    header_name = _HEADER_MEMBER.encode()
    with suppress(OSError, ValueError):
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                prefix = file.read(_ZIP_LOCAL_HEADER_BYTES + len(header_name))
            return prefix.startswith(_ZIP_SIGNATURE) and prefix.endswith(header_name)
    return False


def write_model(model: Stored, description: Sequence[str], path: Path) -> None:
    """Write `model` to `path`, with the sentences of `description` in the header."""
    from importlib.metadata import version  # slow to import, and not needed for reading

    codec = _SingleArchiveCodec({})
    members = codec.serialize(model) | codec.members
    header = {
        "format": FORMAT_VERSION,
        "workbench": version("workbench"),
        "description": description,
        "parts": {component.tag: type(component).__module__ for component in iter_stored_objects(model)},
    }
    # ZipInfo's default timestamp is constant, so the same model always gives the same bytes.
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER_MEMBER), json.dumps(header, indent=2))
        for name, array in members.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_model[S: Stored](path: Path, expected_class: type[S]) -> S:
    """Return the `expected_class` instance in the model file at `path`. Raise InputError if it is unreadable."""
    if not path.is_file():
        raise InputError(f"there is no file '{path}'")
    with path.open("rb") as file:
        if not is_model_file(path):
            raise InputError(f"{path.name} is not a model file; `workbench runs export RUN --as model` writes one")
        try:
            members = np.load(file)  # rejects pickles, and verifies each member's CRC
            _check_compatibility(json.loads(members[_HEADER_MEMBER]), path.name)
            model = _SingleArchiveCodec(members).deserialize(members)
            if not isinstance(model, expected_class):
                raise ValueError(f"it contains a {type(model).__name__}, not a {expected_class.__name__}")
        except InputError, MemoryError:
            raise
        except Exception as error:  # corruption can raise an exception of any type
            hint = "replace the damaged file with a new copy or export"
            raise InputError(f"{path.name} is corrupt ({describe_error(error)}); {hint}") from error
    return model


def _check_compatibility(header: Mapping[str, Any], file_name: str) -> None:
    """Import the classes that `header` lists. Raise InputError if a newer workbench wrote the file `file_name`."""
    message = f"{file_name} was made by a newer workbench ({header['workbench']}); upgrade to open it"
    if header["format"] > FORMAT_VERSION:
        raise InputError(message)
    unknown_tags = _import_tagged_classes(header["parts"])
    if unknown_tags and header["format"] == FORMAT_VERSION:  # in an older format, a migration may replace the tag
        raise InputError(f"{message}, since this one has no {format_truncated_list(unknown_tags)}")


def _import_tagged_classes(module_by_tag: Mapping[str, str]) -> list[str]:
    """Import the class of each tag in `module_by_tag`, and return the tags that have no class.

    The module names are only hints that avoid importing every model. A module may have been renamed since.
    """
    for module_name in module_by_tag.values():
        if _MODULE_NAME_PATTERN.fullmatch(module_name):
            with suppress(ImportError):
                import_module(module_name)
    if module_by_tag.keys() - Stored.classes_by_tag.keys():
        import_stored_classes()
    return [tag for tag in module_by_tag if tag not in Stored.classes_by_tag]
