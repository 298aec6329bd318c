"""Mixed precision: `autocast` picks a type for each op, and `GradScaler` keeps small gradients from vanishing."""

from minigrad.amp.autocast_mode import autocast, custom_bwd, custom_fwd, is_autocast_available
from minigrad.amp.grad_scaler import GradScaler
from minigrad.compat.missing import lazy_names

__getattr__ = lazy_names(__name__)
