"""Checking a function's backward pass against central differences."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from minigrad import ops
from minigrad._tensor import Tensor
from minigrad.autograd import forward_ad
from minigrad.autograd.gradients import as_tuple, grad
from minigrad.core.base import wrap
from minigrad.core.graph import Grads, Needs, Node, Ops, Value
from minigrad.core.mode import silence
from minigrad.core.record import record


class GradcheckError(RuntimeError):
    """A gradient did not pass `gradcheck`."""


# One chooses how PyTorch goes about the same check. The other cannot fail, as every gradient gets its tensor's type.
_WITHOUT_EFFECT = {"check_grad_dtypes", "fast_mode"}


def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_forward_ad: bool = False,
    check_backward_ad: bool = True,
    **options: Any,
) -> bool:
    """Compare autograd's Jacobian with (f(x + eps) - f(x - eps)) / (2 eps), entry by entry.

    Give it float64 inputs that require grad. It returns True, or raises `GradcheckError` (or, without
    `raise_exception`, returns False).
    """
    for name, value in options.items():
        if name not in _WITHOUT_EFFECT and value:
            raise NotImplementedError(f"minigrad does not support gradcheck's argument {name}={value}")
    args = as_tuple(inputs)
    variables = _variables(args)
    if not variables:
        raise ValueError("gradcheck expects at least one input tensor to require gradient, but none of them does.")
    for position, variable in enumerate(variables):
        if variable._data.dtype != np.float64:
            warnings.warn(f"Input #{position} is not double precision, so this check will likely fail.", stacklevel=2)

    try:
        if check_forward_ad:
            _compare_with_forward_mode(func, args, variables, eps, atol, rtol)
        if check_backward_ad:
            _compare_jacobians(func, args, variables, eps, atol, rtol, nondet_tol)
        if check_backward_ad and check_undefined_grad:
            _check_missing_gradients(func, args, variables)
    except GradcheckError:
        if raise_exception:
            raise
        return False
    return True


def _compare_jacobians(
    func: Callable[..., Any],
    args: Sequence[Any],
    variables: Sequence[Tensor],
    eps: float,
    atol: float,
    rtol: float,
    nondet_tol: float,
) -> None:
    outputs = _float_outputs(func, args)
    numerical = [_by_differences(func, args, variable, outputs, eps) for variable in variables]
    checked = [index for index, output in enumerate(outputs) if output.requires_grad] or range(len(outputs))
    for index in checked:
        first, second = (_by_backward(outputs[index], variables) for _ in range(2))
        for position, (analytical, again) in enumerate(zip(first, second)):
            if not silence().run(np.allclose, analytical, again, 0, nondet_tol, True):
                raise GradcheckError(
                    "Backward is not reentrant, i.e., running backward twice with the same input and grad_output "
                    f"gives different values. The tolerance for nondeterminism was {nondet_tol}."
                )
            estimate = numerical[position][index]
            if not silence().run(np.allclose, analytical, estimate, rtol, atol):
                raise GradcheckError(
                    f"Jacobian mismatch for output {index} with respect to input {position},\n"
                    f"numerical:{wrap(estimate)}\nanalytical:{wrap(analytical)}\n"
                )


def _compare_with_forward_mode(
    func: Callable[..., Any], args: Sequence[Any], variables: Sequence[Tensor], eps: float, atol: float, rtol: float
) -> None:
    outputs = _float_outputs(func, args)
    for position, variable in enumerate(variables):
        estimates = _by_differences(func, args, variable, outputs, eps)
        for row, direction in enumerate(ops.eye(variable.numel(), dtype=variable.dtype)):
            with forward_ad.dual_level():
                dual = forward_ad.make_dual(variable.detach(), direction.view(variable.shape))
                results = _float_outputs(func, [dual if arg is variable else arg for arg in args])
                tangents = [forward_ad.unpack_dual(result).tangent for result in results]
            for index, (tangent, estimate) in enumerate(zip(tangents, estimates)):
                if not silence().run(
                    np.allclose, 0 if tangent is None else tangent._data.ravel(), estimate[row], rtol, atol
                ):
                    raise GradcheckError(
                        f"Jacobian computed with forward mode mismatch for output {index} and input {position}"
                    )


class _NoGradient(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs) -> Grads:
        return [None] * len(needs)


def _check_missing_gradients(func: Callable[..., Any], args: Sequence[Any], variables: Sequence[Tensor]) -> None:
    """A backward that gets no gradient must take it for zeros."""
    outputs = _variables(_float_outputs(func, args))
    if not outputs:
        return
    try:
        results = grad(record(_NoGradient, np.zeros(()), outputs), variables, allow_unused=True)
    except RuntimeError as error:
        raise GradcheckError("Expected backward function to handle undefined output grads.") from error
    if any(result is not None and result.any() for result in results):
        raise GradcheckError("Expected all input grads to be undefined or zero when all output grads are undefined.")


def _variables(values: Sequence[Any]) -> list[Tensor]:
    return [value for value in values if isinstance(value, Tensor) and value.requires_grad]


def _float_outputs(func: Callable[..., Any], args: Sequence[Any]) -> list[Tensor]:
    return [output for output in as_tuple(func(*args)) if isinstance(output, Tensor) and output.is_floating_point()]


def _by_differences(
    func: Callable[..., Any], args: Sequence[Any], variable: Tensor, outputs: Sequence[Tensor], eps: float
) -> list[np.ndarray]:
    """Each output's Jacobian, one row for each element of `variable`, which is nudged in place."""
    data = variable._data
    jacobians = [np.zeros((data.size, output.numel()), data.dtype) for output in outputs]
    for row, index in enumerate(np.ndindex(data.shape)):
        original, sides = data[index], []
        try:
            for step in (eps, -eps):
                data[index] = original + step
                sides.append([output.detach().clone() for output in _float_outputs(func, args)])
        finally:
            data[index] = original
        for jacobian, above, below in zip(jacobians, *sides):
            jacobian[row] = ((above - below) / (2 * eps))._data.ravel()
    return jacobians


def _by_backward(output: Tensor, variables: Sequence[Tensor]) -> list[np.ndarray]:
    jacobians = [np.zeros((variable.numel(), output.numel()), variable._data.dtype) for variable in variables]
    for column in range(output.numel() if output.requires_grad else 0):
        seed = np.zeros(output.shape, output._data.dtype)
        seed.flat[column] = 1
        for jacobian, each in zip(jacobians, grad(output, variables, wrap(seed), True, materialize_grads=True)):
            jacobian[:, column] = each._data.ravel()
    return jacobians


def gradgradcheck(func: Callable[..., Any], inputs: Any, grad_outputs: Any = None, **options: Any) -> bool:
    """`gradcheck` of the backward pass itself, as a function of the inputs and of the incoming gradients."""
    args = as_tuple(inputs)
    if grad_outputs is None:
        outputs = _variables(as_tuple(func(*args)))
        grad_outputs = [ops.empty_like(output).uniform_(-1, 1).requires_grad_() for output in outputs]

    def backward(*values: Any) -> tuple[Tensor, ...]:
        arguments, seeds = values[: len(args)], values[len(args) :]
        outputs = _variables(as_tuple(func(*arguments)))
        return grad(outputs, _variables(arguments), seeds, create_graph=True, allow_unused=True)

    options.pop("gen_non_contig_grad_outputs", None)
    return gradcheck(backward, (*args, *as_tuple(grad_outputs)), **options)


class _CallableModule(ModuleType):
    """``torch.autograd.gradcheck`` names both this module and its main function."""

    __call__ = staticmethod(gradcheck)


sys.modules[__name__].__class__ = _CallableModule
