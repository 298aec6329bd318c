"""``torch.func``: functions of functions. ``grad(f)`` is the gradient of `f`, and ``vmap(f)`` is `f` on a batch.

reverse, forward   `grad`, `vjp` and `jacrev`; `jvp`, `jacfwd` and `hessian`
batched, mapping   a tensor that stands for a batch of them; `vmap`, and the watcher that makes ops work on those
rules, layers      how each family of ops does that in one call
randomness         and how random ops do
modules            a module as a function of its parameters
"""

# mypy: implicit-reexport
from minigrad.compat.missing import lazy_names
from minigrad.func.forward import hessian, jacfwd, jvp, linearize
from minigrad.func.mapping import vmap
from minigrad.func.modules import functional_call, replace_all_batch_norm_modules_, stack_module_state
from minigrad.func.reverse import grad, grad_and_value, jacrev, vjp

__getattr__ = lazy_names(__name__)
