"""The user's side of the backward pass: asking for gradients, grad modes, and ops of one's own."""

from typing import TYPE_CHECKING

from minigrad.autograd.anomaly_mode import (
    detect_anomaly as detect_anomaly,
    is_anomaly_enabled as is_anomaly_enabled,
    set_detect_anomaly as set_detect_anomaly,
)
from minigrad.autograd.function import Function as Function
from minigrad.autograd.grad_mode import (
    enable_grad as enable_grad,
    inference_mode as inference_mode,
    no_grad as no_grad,
    set_grad_enabled as set_grad_enabled,
)
from minigrad.autograd.gradients import backward as backward, grad as grad
from minigrad.autograd.variable import Variable as Variable
from minigrad.compat.missing import lazy_names

if TYPE_CHECKING:
    from minigrad.autograd import (
        forward_ad as forward_ad,
        functional as functional,
        graph as graph,
    )
    from minigrad.autograd.gradcheck import gradcheck as gradcheck, gradgradcheck as gradgradcheck
else:
    __getattr__ = lazy_names(__name__, {"gradgradcheck": "minigrad.autograd.gradcheck"})
