"""Detection of the roles of a table's columns from their names."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from polyergm.errors import InputError
from polyergm.utils.formatting import format_label, format_list

ADJACENCY_HINT = "A node and its neighbours in each row are read with layout='adjacency_list'."

# All names below are in the form that `normalize_column_name` returns.
ROW_NUMBER_NAMES = {"", "index", "unnamed0"}
# The names of the cell above the row labels of a matrix.
CORNER_NAMES = {"", "margin", "name", "id", "term", "cell", "row", "node"}
# In order of preference.
NODE_ID_NAMES = (
    *("id", "node", "nodeid", "nodes", "ids", "vertex", "vertexid", "vertexnames", "vertexname"),
    *("name", "names", "label", "labels"),
)
_ROW_ID_NAMES = {"id", "key", "label"}
_ROW_KEY_NAMES = ROW_NUMBER_NAMES | _ROW_ID_NAMES
_METADATA_NAMES = _ROW_KEY_NAMES | {"time", "timestamp", "date", "year"}
_NODE_TABLE_NAMES = {"degree", "degrees", "outdegree", "indegree", "mutual", "side"}
_WEIGHT_NAMES = {"weight", "weights", "count", "value", "w", "freq", "frequency", "tie", "strength"}
_RELATION_NAMES = {"relation", "layer"}
_KIND_NAME = re.compile(
    r"(edge|tie|link|rel|relation|relationship|interaction|connection|contact|network)?"
    r"(type|kind|category|sign)|(type|kind)of(edge|tie|link|relation|relationship)"
    r"|rel|relations|relationships?|interaction|network|valence|polarity|sentiment|direction"
)
# Unlike source and target, or from and to, these are not used for undirected ties.
_DIRECTED_ENDPOINT_NAMES = (
    ({"sender"}, {"receiver", "recipient"}),
    ({"follower"}, {"followee", "followed"}),
    ({"nominator"}, {"nominee", "nominated"}),
    ({"caller"}, {"callee"}),
    ({"citing"}, {"cited"}),
)
# The names of a source column and of a target column, in order of preference.
_ENDPOINT_NAMES = (
    ({"source"}, {"target"}),
    ({"from"}, {"to"}),
    (
        {"source", "from", "src", "sender", "tail", "ego", "row", "origin"},
        {"target", "to", "dst", "dest", "destination", "receiver", "head", "alter", "column"},
    ),
    *_DIRECTED_ENDPOINT_NAMES,
)
# These name the endpoints with a suffix, as in node1 and node2, or geneA and geneB.
_ENDPOINT_STEMS = (
    *("node", "vertex", "v", "id", "actor"),
    *("person", "user", "name", "protein", "gene"),
)
_ENDPOINT_SUFFIXES = (("1", "2"), ("a", "b"), ("i", "j"))
_NOMINATION_STEM = re.compile(r".*(friend|choice|nomination|nominee|alter|neighbou?r|pick)s?")


@dataclass(frozen=True)
class EdgeColumns:
    """The indices of an edge table's columns, by role."""

    source_index: int = 0
    target_index: int = 1
    weight_index: int | None = None
    # Gephi's column Type, which holds "Directed" or "Undirected".
    type_index: int | None = None
    # The columns that could be weights under another name, each with a title for messages.
    weight_candidates: tuple[tuple[int, str], ...] = ()
    has_guessed_endpoints: bool = False
    has_header: bool = True
    # If no column is called `value_name`, the columns that may hold the values, with their names.
    value_candidates: tuple[tuple[int, str], ...] = ()
    # The columns that can split the rows into relations, with their names.
    kind_columns: tuple[tuple[int, str], ...] = ()
    # Whether those relations are merged if none is selected.
    merges_kinds: bool = False
    # Whether the names of the endpoint columns imply a direction.
    has_directed_names: bool = False
    # If the endpoints were guessed, a first column such as "id", which may be an endpoint too.
    id_index: int | None = None

    @property
    def endpoint_indices(self) -> tuple[int, int]:
        return self.source_index, self.target_index

    @property
    def used_indices(self) -> list[int]:
        indices = [*self.endpoint_indices, self.weight_index, self.type_index, self.id_index]
        candidates = self.weight_candidates + self.value_candidates + self.kind_columns
        indices += [index for index, _ in candidates]
        return [index for index in dict.fromkeys(indices) if index is not None]


def normalize_column_name(name: str) -> str:
    """Return `name` in lowercase, without spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def get_column_stem(name: str) -> str:
    """Return the normalized name without its number: "friend" for "Friend 2"."""
    return normalize_column_name(name).rstrip("0123456789")


def _get_role(name: str) -> str:
    """Return the normalized name without a generic prefix or suffix: "from" for "FromNodeId"."""
    return re.sub(r"^(node|id)|(node|nodeid|id|name|label)$", "", normalize_column_name(name))


def find_column(names: Sequence[str], accepted_names: Collection[str]) -> int | None:
    """Return the index of the first column whose normalized name is in `accepted_names`."""
    for index, name in enumerate(names):
        if normalize_column_name(name) in accepted_names:
            return index
    return None


def find_value_column(names: Sequence[str], name: str | None) -> int | None:
    """Return the index of the column `name`, matched exactly or else after normalization."""
    if name is None:
        return None
    if name in names:
        return names.index(name)
    return find_column(names, {normalize_column_name(name)} - {""})


def find_endpoint_columns(names: Sequence[str]) -> tuple[int, int] | None:
    """Return the indices of the source and target columns, if their names are recognized."""
    normalized_names = list(map(normalize_column_name, names))
    roles = list(map(_get_role, names))
    for candidates in (normalized_names, roles):
        for source_names, target_names in _ENDPOINT_NAMES:
            source = find_column(candidates, source_names)
            target = find_column(candidates, target_names)
            if source is not None and target is not None:
                return source, target
    name_set = set(normalized_names)
    for stem in _ENDPOINT_STEMS:
        for first, second in _ENDPOINT_SUFFIXES:
            if {stem + first, stem + second} <= name_set and f"{stem}3" not in name_set:
                return normalized_names.index(stem + first), normalized_names.index(stem + second)
    return None


def is_edge_header(names: Sequence[str]) -> bool:
    return find_endpoint_columns(names) is not None


def has_weight_column(names: Sequence[str]) -> bool:
    # A lone "w" is too likely to be a node label.
    return find_column(names, _WEIGHT_NAMES - {"w"}) is not None


def is_node_table(names: Sequence[str]) -> bool:
    normalized_names = set(map(normalize_column_name, names))
    return bool(normalized_names & _NODE_TABLE_NAMES) or {"id", "label"} <= normalized_names


def is_metadata_column(name: str) -> bool:
    """Return whether a column is named for an id, a key or a time."""
    return normalize_column_name(name) in _METADATA_NAMES


def is_kind_name(name: str) -> bool:
    """Return whether a column of this name splits the ties into relations."""
    return _is_relation_name(name) or bool(_KIND_NAME.fullmatch(normalize_column_name(name)))


def _is_relation_name(name: str) -> bool:
    return normalize_column_name(name) in _RELATION_NAMES


def _is_weight_name(name: str) -> bool:
    return normalize_column_name(name) in _WEIGHT_NAMES


def detect_edge_columns(
    names: Sequence[str], value_name: str | None = None, is_declared: bool = False
) -> EdgeColumns:
    """Assign roles to the columns of an edge table, or raise if the endpoints are ambiguous.

    A column called `value_name` holds the weights, whatever other columns there are.
    `is_declared` is True if the caller gave `layout="edge_list"`.
    """
    value_index = find_value_column(names, value_name)
    weight_index = find_column(names, _WEIGHT_NAMES) if value_index is None else value_index
    type_index = find_column(names, {"type"})
    kind_indices = [
        index for index in _find_kind_columns(names, value_name) if index != weight_index
    ]
    assigned_indices = {weight_index, type_index, *kind_indices}
    unknown_indices = [
        index
        for index, name in enumerate(names)
        if index not in assigned_indices
        and not is_metadata_column(name)
        and not (value_index is not None and _is_weight_name(name))
    ]

    endpoints = find_endpoint_columns(names)
    is_guessed = endpoints is None
    if endpoints is None:
        if is_node_table(names):
            raise InputError(
                f"The columns {format_list(names)} describe nodes, not ties. An edge table has the "
                'columns source and target; a statistic is a mapping such as {"degree": ...}.'
            )
        if len(names) == 2 and weight_index is None:
            return EdgeColumns()
        endpoints = _guess_endpoints(names, unknown_indices)
    if not is_declared:
        _check_not_nominations(names, endpoints)

    weight_candidates = tuple(
        (index, f"The column {format_label(repr(names[index]))}")
        for index in unknown_indices
        if index not in endpoints
    )
    value_candidates = tuple(
        (index, name)
        for index, name in enumerate(names)
        if index not in (*endpoints, *assigned_indices)
        and normalize_column_name(name) not in _ROW_KEY_NAMES
    )
    is_value_missing = value_name is not None and value_index is None
    may_have_id = is_guessed and not is_declared and 0 not in endpoints
    source, target = endpoints
    return EdgeColumns(
        source_index=source,
        target_index=target,
        weight_index=weight_index,
        type_index=type_index,
        weight_candidates=weight_candidates if weight_index is None else (),
        has_guessed_endpoints=is_guessed,
        value_candidates=value_candidates if is_value_missing else (),
        kind_columns=tuple((index, names[index]) for index in kind_indices),
        has_directed_names=_are_directed_names(names[source], names[target]),
        id_index=find_column(names[:1], _ROW_ID_NAMES) if may_have_id else None,
    )


def _find_kind_columns(names: Sequence[str], value_name: str | None) -> list[int]:
    """Return the indices of the columns of kinds, with `relation` and `layer` first.

    For a model option, which has a `value_name`, only those two names count.
    """
    other_count = sum(
        not (is_metadata_column(name) or is_kind_name(name) or _is_weight_name(name))
        for name in names
    )
    if other_count < 2 and not is_edge_header(names):
        # In "user, category, weight", the category is an endpoint.
        return []
    is_kind = is_kind_name if value_name is None else _is_relation_name
    indices = [index for index, name in enumerate(names) if is_kind(name)]
    return sorted(
        indices, key=lambda index: (not _is_relation_name(names[index]), names[index].lower())
    )


def _guess_endpoints(names: Sequence[str], unknown_indices: list[int]) -> tuple[int, int]:
    """Return the first two unrecognized columns, preferring those called i and j, or u and v."""
    has_three_unknown_columns = len(unknown_indices) == sum(map(bool, names)) == 3
    if len(unknown_indices) != 2 and not has_three_unknown_columns:
        raise InputError(
            f"Cannot tell which of the columns ({format_list(names)}) are the two endpoints. "
            "Name them source and target. A matrix needs its row labels as its index. "
            + ADJACENCY_HINT
        )
    preferred_names = next((pair for pair in ({"i", "j"}, {"u", "v"}) if pair <= set(names)), ())
    indices = sorted(unknown_indices, key=lambda index: names[index] not in preferred_names)
    return indices[0], indices[1]


def _are_directed_names(source_name: str, target_name: str) -> bool:
    source_role, target_role = _get_role(source_name), _get_role(target_name)
    return any(
        source_role in source_names and target_role in target_names
        for source_names, target_names in _DIRECTED_ENDPOINT_NAMES
    )


def _check_not_nominations(names: Sequence[str], endpoints: tuple[int, int]) -> None:
    """Refuse a header such as id, friend1, friend2, by its names alone."""
    source, target = endpoints
    stems = list(map(get_column_stem, names))
    if stems[source] != stems[target]:
        is_wide = bool(stems[target]) and stems.count(stems[target]) > 1
    else:
        has_row_key = find_column(names[: min(endpoints)], _ROW_KEY_NAMES) is not None
        is_wide = has_row_key and bool(_NOMINATION_STEM.fullmatch(stems[target]))
    if is_wide:
        raise InputError(
            f"The columns {format_list(names)} may hold several ties a row. {ADJACENCY_HINT} For "
            f"one tie a row, between {format_label(names[source])} and "
            f"{format_label(names[target])}, give layout='edge_list'."
        )
