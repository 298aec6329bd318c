"""``torch.linalg``. What also has a spelling as ``torch.name`` or as a method lives among the ops."""

# mypy: implicit-reexport
from minigrad.compat.missing import lazy_names
from minigrad.linalg.decompositions import eigh, eigvalsh, lstsq, matrix_rank, qr, svdvals
from minigrad.linalg.norms import matrix_norm, norm
from minigrad.linalg.products import cross, diagonal, multi_dot, slogdet, vecdot
from minigrad.ops.linalg.cholesky_svd import linalg_cholesky as cholesky, linalg_svd as svd, pinv
from minigrad.ops.linalg.det import det
from minigrad.ops.linalg.matmul import matmul
from minigrad.ops.linalg.solve_inverse import LinAlgError, inv, matrix_exp, matrix_power, solve, solve_triangular
from minigrad.ops.reductions.norm import vector_norm

__getattr__ = lazy_names(__name__)
