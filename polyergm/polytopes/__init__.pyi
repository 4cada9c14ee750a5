from .normal_fan import NormalFan
from .point_location import Placement
from .polytope import Polytope
from .results import Census, Constraint, Face, FacetClass

__all__ = ["Census", "Constraint", "Face", "FacetClass", "NormalFan", "Placement", "Polytope"]
