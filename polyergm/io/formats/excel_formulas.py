"""Detection of uncalculated formulas in an .xlsx file, which calamine would read as data."""

import re
from pathlib import PurePosixPath
from typing import IO
from xml.etree import ElementTree
from zipfile import ZipFile

XML_CHUNK_BYTES = 1 << 22
_FORMULA_TAG = re.compile(rb"[<:]f[\s/>]")


def find_uncalculated_formulas(archive: ZipFile) -> dict[str, str]:
    """Return the reference of the first uncalculated cell, such as "C2", by sheet name."""
    parts = {PurePosixPath(name).name.lower(): name for name in archive.namelist()}
    if "workbook.xml" not in parts:
        return {}
    workbook = ElementTree.fromstring(archive.read(parts["workbook.xml"]))
    targets = {
        relationship.get("Id"): PurePosixPath(relationship.get("Target", ""))
        for relationship in ElementTree.fromstring(archive.read(parts["workbook.xml.rels"]))
    }
    # XlsxWriter stores 0 for every formula, and asks for a calculation when the file is opened.
    has_placeholders = any(
        element.get("fullCalcOnLoad") in ("1", "true") for element in workbook.iterfind("{*}calcPr")
    )
    references = {}
    for sheet in workbook.iterfind("{*}sheets/{*}sheet"):
        relationship_id = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        target = targets[relationship_id]
        if target.parent.name != "worksheets":
            continue
        with archive.open(parts[target.name.lower()]) as part:
            if _has_formulas(part) and (
                reference := _find_uncalculated_cell(part, has_placeholders)
            ):
                references[sheet.get("name", "")] = reference
    return references


def _has_formulas(sheet: IO[bytes]) -> bool:
    chunk = b""
    while data := sheet.read(XML_CHUNK_BYTES):
        # The overlap finds a tag that spans two reads.
        chunk = chunk[-2:] + data
        if _FORMULA_TAG.search(chunk):
            return True
    return False


def _find_uncalculated_cell(sheet: IO[bytes], has_placeholders: bool) -> str | None:
    sheet.seek(0)
    for _, element in ElementTree.iterparse(sheet):
        if element.tag.rpartition("}")[2] != "row":
            continue
        for cell in element.iterfind("{*}c[{*}f]"):
            value = cell.findtext("{*}v")
            is_text = cell.find("{*}is") is not None or (value == "" and cell.get("t") == "str")
            if not (value or is_text) or (has_placeholders and value == "0"):
                return cell.get("r", "with no reference")
        element.clear()
    return None
