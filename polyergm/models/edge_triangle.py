"""The edge-triangle model."""

from dataclasses import dataclass, field
from typing import Any

from polyergm.data.nodes import NetworkKind
from polyergm.models.ergm import ERGM


@dataclass(frozen=True, eq=False, repr=False)
class EdgeTriangle(ERGM):
    """The edge-triangle model of an undirected network: ``ERGM("edges + triangle")``.

    The sufficient statistic is the number of edges and the number of triangles, in the blocks
    ``edges`` and ``triangles``. Ties are dependent. [1]_ describes the polytope of this model
    and its relation to degeneracy. The model takes no options.

    Attributes
    ----------
    formula : str
        ``"edges + triangle"``.

    References
    ----------
    .. [1] A. Rinaldo, S. E. Fienberg and Y. Zhou, "On the geometry of discrete exponential
       families with application to exponential random graph models", Electronic Journal of
       Statistics 3, 446-484, 2009.

    Examples
    --------
    >>> import polyergm as pe
    >>> pe.statistic([(0, 1), (1, 2), (0, 2), (2, 3)], pe.EdgeTriangle()).to_dict()
    {'n': 4, 'edges': 4, 'triangles': 1}
    """

    formula: str = field(default="edges + triangle", init=False)

    name = "edge-triangle"
    title = "edge-triangle model"

    @property
    def _supported_kinds(self) -> set[NetworkKind]:
        return {"undirected"}

    def _get_options(self) -> dict[str, Any]:
        return {}
