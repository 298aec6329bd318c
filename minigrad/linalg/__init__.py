"""``torch.linalg``. What also has a spelling as ``torch.name`` or as a method lives among the ops."""

from minigrad.linalg.decompositions import eigh, eigvalsh, lstsq, matrix_rank, qr, svdvals
from minigrad.linalg.norms import matrix_norm, norm
from minigrad.linalg.products import cross, diagonal, multi_dot, slogdet, vecdot
from minigrad.missing import lazy_names
from minigrad.ops.factoring import det, linalg_cholesky, linalg_svd, pinv
from minigrad.ops.norms import vector_norm
from minigrad.ops.products import matmul
from minigrad.ops.solving import LinAlgError, inv, matrix_exp, matrix_power, solve, solve_triangular

cholesky, svd = linalg_cholesky, linalg_svd

__getattr__ = lazy_names(__name__)
