"""The merged cells of an OpenDocument sheet, which calamine does not report."""

import io
import zipfile
from xml.parsers import expat

type CellRange = tuple[tuple[int, int], tuple[int, int]]

_TABLE_NAMESPACE = "urn:oasis:names:tc:opendocument:xmlns:table:1.0"


def read_merged_ranges(content: bytes, sheet_name: str) -> list[CellRange]:
    """Return the first and last (row, column) of each cell of `sheet_name` that spans several rows."""
    ranges: list[CellRange] = []
    is_selected = False
    row_index = 0
    next_row_index = 0
    column_index = 0

    def handle_element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal is_selected, row_index, next_row_index, column_index
        tag = tag.removeprefix(f"{_TABLE_NAMESPACE} ")
        if tag == "table":
            is_selected = attributes.get(f"{_TABLE_NAMESPACE} name") == sheet_name
        elif is_selected and tag == "table-row":
            row_index = next_row_index
            next_row_index += int(attributes.get(f"{_TABLE_NAMESPACE} number-rows-repeated", 1))
            column_index = 0
        elif is_selected and tag in ("table-cell", "covered-table-cell"):
            row_span = int(attributes.get(f"{_TABLE_NAMESPACE} number-rows-spanned", 1))
            if row_span > 1:
                ranges.append(((row_index, column_index), (row_index + row_span - 1, column_index)))
            column_index += int(attributes.get(f"{_TABLE_NAMESPACE} number-columns-repeated", 1))

    parser = expat.ParserCreate(namespace_separator=" ")
    parser.StartElementHandler = handle_element
    with zipfile.ZipFile(io.BytesIO(content)) as archive, archive.open("content.xml") as file:
        parser.ParseFile(file)
    return ranges
