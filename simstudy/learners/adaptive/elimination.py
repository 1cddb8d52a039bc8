"""Least squares in order, from cross-products: each term adds what the earlier ones leave.

The arrays have a first axis of groups, within each of which the terms are fitted apart.
"""

from math import sqrt

import numpy as np

from simstudy.core.data import Floats, Integers
from simstudy.support.compiled import vector_kernel

_REDUNDANT = 1e-8
# A term on offer has had the basis taken out, which leaves errors as large as the above.
_REDUNDANT_ON_OFFER = 1e-5


@vector_kernel
def whitening(gram: Floats, sizes: Floats) -> Floats:
    """The matrices that make the terms orthonormal, with a row of zeros for a redundant term."""
    terms = np.arange(gram.shape[1])
    matrices = np.zeros(gram.shape)
    for group in range(len(gram)):
        _whiten(gram[group], sizes[group], terms, _REDUNDANT, matrices[group])
    return matrices


@vector_kernel
def rung_sums(
    gram: Floats, cross: Floats, sizes: Floats, members: Integers, rungs: Integers, starts: Integers
) -> tuple[Floats, Floats, Floats]:
    """Each rung's rank, and the squares and products of what it explains of some variables.

    Ladder l is the terms `members[starts[l]:starts[l + 1]]`, and `rungs` numbers their rungs across
    all ladders. `cross` holds the terms' products with the variables. The products that come back
    are those of each variable with the first.
    """
    count, width = rungs[-1] + 1, cross.shape[2]
    ranks, squares, products = np.zeros(count), np.zeros((count, width)), np.zeros((count, width))
    for ladder in range(len(starts) - 1):
        terms = members[starts[ladder] : starts[ladder + 1]]
        matrix, effect = np.empty((len(terms), len(terms))), np.empty(width)
        for group in range(len(gram)):
            _whiten(gram[group], sizes[group], terms, _REDUNDANT_ON_OFFER, matrix)
            for k in range(len(terms)):
                if matrix[k, k]:
                    effect[:], rung = 0.0, rungs[starts[ladder] + k]
                    for i in range(k + 1):
                        weight, overlaps = matrix[k, i], cross[group, terms[i]]
                        for j in range(width):
                            effect[j] += weight * overlaps[j]
                    ranks[rung] += 1
                    for j in range(width):
                        squares[rung, j] += effect[j] * effect[j]
                        products[rung, j] += effect[j] * effect[0]
    return ranks, squares, products


@vector_kernel
def _whiten(gram: Floats, sizes: Floats, terms: Integers, tiny: float, matrix: Floats) -> None:
    """Write the inverse of these terms' Cholesky factor into the lower triangle of `matrix`.

    A term is redundant if what it adds is `tiny` beside the terms that must cancel to show it.
    """
    products, lengths = np.empty(len(terms)), sizes[terms]
    for k in range(len(terms)):
        row, left = matrix[k], gram[terms[k], terms[k]]
        for j in range(k):
            products[j], row[j] = gram[terms[k], terms[j]], 0.0
        for j in range(k):
            earlier, overlap = matrix[j], 0.0
            if earlier[j]:
                for i in range(j + 1):
                    overlap += earlier[i] * products[i]
                for i in range(j + 1):
                    row[i] -= overlap * earlier[i]
                left -= overlap * overlap
        row[k], cancelled = 1.0, 0.0
        for j in range(k + 1):
            cancelled += row[j] * row[j] * lengths[j]
        scale = 1 / sqrt(left) if left > tiny * cancelled else 0.0
        for j in range(k + 1):
            row[j] *= scale
