"""Laying out the weights of a model's convolutions, which their outputs then follow."""

from __future__ import annotations

from minigrad.kernels import formats
from minigrad.nn.modules.conv import Conv2d, Conv3d, ConvTranspose2d, ConvTranspose3d
from minigrad.nn.utils.reparametrize import AnyModule


def convert_conv2d_weight_memory_format(module: AnyModule, memory_format: formats.memory_format) -> AnyModule:
    """Give `memory_format` to the weight of each 2-D convolution in a model, and to nothing else."""
    return _convert(module, (Conv2d, ConvTranspose2d), memory_format)


def convert_conv3d_weight_memory_format(module: AnyModule, memory_format: formats.memory_format) -> AnyModule:
    """Give `memory_format` to the weight of each 3-D convolution in a model, and to nothing else."""
    return _convert(module, (Conv3d, ConvTranspose3d), memory_format)


def _convert(module: AnyModule, kinds: tuple[type, ...], memory_format: formats.memory_format) -> AnyModule:
    for weight in [layer.weight for layer in module.modules() if isinstance(layer, kinds)]:
        weight.data = weight.detach().clone(memory_format=memory_format)
    return module
