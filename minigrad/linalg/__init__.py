"""``torch.linalg``. What also has a spelling as ``torch.name`` or as a method lives among the ops."""

from minigrad.compat.missing import lazy_names
from minigrad.linalg.decompositions import (
    eigh as eigh,
    eigvalsh as eigvalsh,
    lstsq as lstsq,
    matrix_rank as matrix_rank,
    qr as qr,
    svdvals as svdvals,
)
from minigrad.linalg.norms import matrix_norm as matrix_norm, norm as norm
from minigrad.linalg.products import (
    cross as cross,
    diagonal as diagonal,
    multi_dot as multi_dot,
    slogdet as slogdet,
    vecdot as vecdot,
)
from minigrad.ops.linalg.cholesky_svd import linalg_cholesky as linalg_cholesky, linalg_svd as linalg_svd, pinv as pinv
from minigrad.ops.linalg.det import det as det
from minigrad.ops.linalg.matmul import matmul as matmul
from minigrad.ops.linalg.solve_inverse import (
    LinAlgError as LinAlgError,
    inv as inv,
    matrix_exp as matrix_exp,
    matrix_power as matrix_power,
    solve as solve,
    solve_triangular as solve_triangular,
)
from minigrad.ops.reductions.norm import vector_norm as vector_norm

cholesky, svd = linalg_cholesky, linalg_svd

__getattr__ = lazy_names(__name__)
