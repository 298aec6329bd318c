"""`xp`, the namespace that derivatives are written against, as a type checker sees it.

In an ordinary pass its functions work on arrays. Under ``create_graph=True`` they are the ops, and work on tensors.
`ops/namespaces.py` makes both. Either has every op; those that derivatives use are listed here, to catch a misspelling.
"""

from typing import Any


def _provided(*args: Any, **kwargs: Any) -> Any:
    raise NotImplementedError


class Ops:
    records: bool  # whether values are tensors

    to_tensor = from_tensor = _provided  # between a value and a Tensor
    for_user = _provided  # a gradient, as a tensor that leaves the backward pass
    widen = _provided  # float16 to float32
    call = _provided  # any function of tensors, on values

    abs = bmm = cast = cat = cholesky_solve = clone = constant_pad_nd = copy_ = cos = cosh = cross = _provided
    cumprod = cumsum = det = diag_embed = diagonal = digamma = div = empty_like = erfinv = exp = expand = _provided
    eye = flip = gather = index_add_ = index_fill = index_put = index_select = inv = isfinite = _provided
    linalg_svd = log = logcumsumexp = masked_fill = masked_scatter = masked_select = matrix_exp = _provided
    mean = mm = mv = narrow = new_zeros = ones_like = permute = pinv = polygamma = prod = put = roll = rot90 = _provided
    rsqrt = scale = scatter = scatter_add = scatter_add_ = scatter_reduce = shift = sigmoid = sign = sin = _provided
    sinh = solve = solve_triangular = sqrt = stack = sum = t = take = tanh = transpose = tril = triu = _provided
    type_as = unfold = unsqueeze = vector_norm = where = xlog1py = xlogy = zeros_like = _provided
