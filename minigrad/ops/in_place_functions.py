"""The in-place methods that PyTorch also has as functions: ``torch.sin_(x)`` is ``x.sin_()``."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from minigrad.ops.toolkit import TensorBase, op

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


def _function(name: str) -> Callable[..., Tensor]:
    def function(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if not isinstance(input, TensorBase):
            raise TypeError(f"{name}(): argument must be Tensor, not {type(input).__name__}")
        return getattr(input, name)(*args, **kwargs)

    function.__name__ = function.__qualname__ = name
    return op(function)


abs_, neg_, negative_, reciprocal_ = map(_function, ("abs_", "neg_", "negative_", "reciprocal_"))
square_, sqrt_, rsqrt_ = map(_function, ("square_", "sqrt_", "rsqrt_"))
exp_, exp2_, expm1_, ldexp_, xlogy_ = map(_function, ("exp_", "exp2_", "expm1_", "ldexp_", "xlogy_"))
log_, log2_, log10_, log1p_, logit_ = map(_function, ("log_", "log2_", "log10_", "log1p_", "logit_"))
sin_, cos_, tan_, sinc_, deg2rad_, rad2deg_ = map(_function, ("sin_", "cos_", "tan_", "sinc_", "deg2rad_", "rad2deg_"))
asin_, acos_, atan_ = map(_function, ("asin_", "acos_", "atan_"))
arcsin_, arccos_, arctan_ = map(_function, ("arcsin_", "arccos_", "arctan_"))
sinh_, cosh_, tanh_, sigmoid_, relu_ = map(_function, ("sinh_", "cosh_", "tanh_", "sigmoid_", "relu_"))
asinh_, acosh_, atanh_ = map(_function, ("asinh_", "acosh_", "atanh_"))
arcsinh_, arccosh_, arctanh_ = map(_function, ("arcsinh_", "arccosh_", "arctanh_"))
floor_, ceil_, round_, trunc_, fix_, frac_ = map(_function, ("floor_", "ceil_", "round_", "trunc_", "fix_", "frac_"))
clamp_, clip_, clamp_min_, clamp_max_ = map(_function, ("clamp_", "clip_", "clamp_min_", "clamp_max_"))
index_put_, addmv_ = map(_function, ("index_put_", "addmv_"))
erf_, erfc_, gcd_, lcm_, nan_to_num_, detach_ = map(
    _function, ("erf_", "erfc_", "gcd_", "lcm_", "nan_to_num_", "detach_")
)
