"""Selection of the worksheet that holds the ties of an Excel workbook."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from polyergm.io.formats.table_text import to_delimited_text
from polyergm.io.options import ReadOptions
from polyergm.io.relations import select_single_relation
from polyergm.io.tables.node_lists import parse_node_list
from polyergm.utils.formatting import format_list


@dataclass(frozen=True)
class WorksheetSelection:
    """The rows of the selected worksheet, and the options with which to parse them."""

    rows: Iterable[Sequence[Any]]
    read_options: ReadOptions
    # The name of the worksheet, or "" if there was no choice to make.
    relation: str
    # The container's part of `Network.form`.
    description: str


def select_worksheet(path: Any, read_options: ReadOptions) -> WorksheetSelection:
    """Select the worksheet that `read_options.relation` names, or the only one with ties.

    A worksheet that is named for the nodes is the node list. Each other worksheet is a relation.
    """
    from polyergm.io.formats import excel

    sheets = excel.read_worksheets(path)
    if node_sheet_name := excel.find_node_sheet(sheets):
        node_sheet = sheets.pop(node_sheet_name)
        if not node_sheet.is_empty and read_options.node_list is None:
            text = to_delimited_text(node_sheet.get_rows(), path)
            node_list = parse_node_list(text, f"the sheet {node_sheet_name}")
            read_options = replace(read_options, node_list=node_list)

    # In a list, the items after the worksheet are values of its column of relations.
    relation = read_options.relation
    is_list = isinstance(relation, list | tuple) and len(relation) > 0
    sheet_key, *column_relations = relation if is_list else [relation]
    is_named = sheet_key is not None and str(sheet_key).casefold() in map(str.casefold, sheets)

    description = "Excel"
    if not (is_named or str(sheet_key).isdecimal()):
        data_sheets = excel.drop_documentation(sheets, read_options.is_data_independent)
        if skipped_names := [name for name in sheets if name not in data_sheets]:
            description += f" without the sheet {format_list(skipped_names)}"
        sheets = data_sheets

    # In a release, the number of a worksheet must not depend on whether another has ties.
    includes_empty = is_named or (read_options.is_data_independent and relation is not None)
    names = list(sheets) if includes_empty else excel.list_nonempty_sheets(sheets)
    selected_name = ""
    if len(names) > 1 or is_named:
        selected_name = names[select_single_relation(names, sheet_key, "sheets")]
        read_options = replace(read_options, relation=column_relations or None)
    rows = sheets[selected_name or names[0]].get_rows()
    return WorksheetSelection(rows, read_options, selected_name, description)
