"""The user's side of the backward pass: asking for gradients, grad modes, and ops of one's own."""

# mypy: implicit-reexport
from typing import TYPE_CHECKING

from minigrad.autograd.anomaly_mode import detect_anomaly, is_anomaly_enabled, set_detect_anomaly
from minigrad.autograd.function import Function
from minigrad.autograd.grad_mode import enable_grad, inference_mode, no_grad, set_grad_enabled
from minigrad.autograd.gradients import backward, grad
from minigrad.autograd.variable import Variable
from minigrad.compat.missing import lazy_names

if TYPE_CHECKING:
    from minigrad.autograd import (
        forward_ad,
        functional,
        graph,
    )
    from minigrad.autograd.gradcheck import gradcheck, gradgradcheck
else:
    __getattr__ = lazy_names(__name__)
