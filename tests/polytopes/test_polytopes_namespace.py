"""The public namespace polyergm.polytopes."""

import subprocess
import sys

import pytest

import polyergm as pe
from polyergm import polytopes


@pytest.mark.parametrize("name", ["Polytope", "Constraint", "Face"])
def test_shared_name_is_the_top_level_object(name):
    assert getattr(polytopes, name) is getattr(pe, name)


def test_results_are_instances_of_the_exported_classes():
    polytope = polytopes.Polytope(pe.EdgeTriangle(), 4)
    assert isinstance(polytope.census(), polytopes.Census)
    assert isinstance(polytope.facet_classes()[0], polytopes.FacetClass)
    assert isinstance(polytope.normal_fan(), polytopes.NormalFan)
    assert isinstance(polytope.locate([3, 1]), polytopes.Placement)


def test_import_does_not_load_numpy():
    code = "import sys, polyergm.polytopes; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
