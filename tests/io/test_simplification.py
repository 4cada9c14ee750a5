"""A matrix's direction and ties agree with a direct computation on the dense matrix."""

import numpy as np
import pytest

import polyergm as pe


def assert_ties_match_matrix(matrix, nodes=None):
    network = pe.Network.from_adjacency(matrix, nodes=nodes)
    is_symmetric = (matrix == matrix.T).all()
    assert network.directed == (not is_symmetric)
    expected = np.argwhere(np.triu(matrix) if is_symmetric else matrix)
    assert list(map(list, network.edges)) == expected.tolist()
    assert network.dropped["duplicates"] == 0


@pytest.mark.parametrize("node_count", [1, 2, 3, 30])
def test_a_matrix_is_directed_if_and_only_if_it_is_asymmetric(node_count):
    rng = np.random.default_rng(node_count)
    for _ in range(20):
        matrix = rng.random((node_count, node_count)) < rng.random()
        np.fill_diagonal(matrix, False)
        for variant in (matrix, matrix | matrix.T, np.triu(matrix), np.tril(matrix)):
            assert_ties_match_matrix(variant)


def test_triangles_with_equal_sizes_and_index_sums_can_differ():
    matrix = np.zeros((4, 4), int)
    matrix[0, 2] = matrix[1, 3] = matrix[3, 0] = matrix[2, 1] = 1
    assert_ties_match_matrix(matrix)
