"""The orthogonalisation step of Muon (Jordan et al., 2024).

A few directions dominate a gradient. Giving all its singular values the same size lets the weak
ones, such as those for a ball of two pixels, be learned as fast as the others.
"""

import torch
from torch import Tensor

# x -> a x + b x^3 + c x^5, five times over, takes all of [0.002, 1] into [0.68, 1.21].
_A, _B, _C = 3.4445, -4.7750, 2.0315
_ROUNDS = 5


def orthogonalise(matrix: Tensor) -> Tensor:
    """The matrix with its singular vectors kept, and its singular values brought near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    # Each round is X <- (a + b G + c G^2) X, where G = X X'. The rounds are multiplied up in the
    # small square space of G, so that the wide matrix is touched only twice.
    gram = matrix @ matrix.T
    square_norm = gram.diagonal().sum() + 1e-20
    gram /= square_norm
    product = torch.eye(len(gram), device=gram.device) / square_norm.sqrt()
    for left in reversed(range(_ROUNDS)):
        factor = torch.addmm(gram, gram, gram, beta=_B, alpha=_C)
        factor.diagonal().add_(_A)
        product = factor @ product
        if left:
            gram = factor @ gram @ factor
    return product @ matrix
