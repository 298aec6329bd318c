"""`einsum`. It has no node of its own: it lines its operands up with views, and multiplies them in turn with `bmm`.

Which views to take depends only on the equation and the shapes, so that is worked out once, as a list of steps.
"""

from __future__ import annotations

from minigrad.ops.linalg.diag_trace import diagonal
from minigrad.ops.linalg.matmul import bmm
from minigrad.ops.pointwise.arithmetic import mul
from minigrad.ops.reductions.sum_mean import sum
from minigrad.ops.shapes.squeeze_unsqueeze import UnsqueezeBackward0
from minigrad.ops.shapes.transpose_permute import PermuteBackward0, movedim
from minigrad.ops.shapes.view_reshape import ViewBackward0, reshape
from minigrad.ops.toolkit import *

Label = str | int  # a letter, or one of the dims that "..." stands for, counted back from -1


Steps = list[tuple[Any, Any]]  # each is a function of a tensor and one more argument, with that argument


LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"


@op
def einsum(*args: Any) -> Tensor:
    """Sums of products, written with a letter for each dimension: ``einsum("ij,jk->ik", a, b)`` is ``a @ b``.

    Dimensions with the same letter line up, a letter that is not after the arrow is summed over, and ``...`` stands for
    batch dimensions.
    """
    if len(args) < 2:
        raise ValueError("einsum(): must specify the equation string and at least one operand")
    equation, operands = _from_sublists(args) if isinstance(args[0], TensorBase) else (args[0], args[1:])
    if len(operands) == 1 and isinstance(operands[0], list | tuple):
        operands = operands[0]
    alignments, products, last = _plan(equation, tuple([operand._data.shape for operand in operands]))
    result, *others = map(_follow, operands, alignments)
    for other, (left, right, multiply, after) in zip(others, products):
        result = _follow(multiply(_follow(result, left), _follow(other, right)), after)
    return _follow(result, last)


def _follow(tensor: Tensor, steps: Steps) -> Tensor:
    for function, argument in steps:
        tensor = function(tensor, argument)
    return tensor


@functools.lru_cache(512)
def _plan(equation: str, shapes: Sequence[Shape]) -> tuple[list[Steps], list[Any], Steps]:
    """The steps for each operand, for each product, and for the result."""
    terms, output = _parse(equation, shapes)
    # Every operand gets one dim for every label, of size 1 if it lacks that label: the output's first, then the rest.
    summed = {label for term in terms for label in term} - set(output)
    labels = output + sorted(summed, key=lambda label: (isinstance(label, str), label))
    alignments, sizes = zip(*[_align(term, shape, labels) for term, shape in zip(terms, shapes)])
    for label, *found in zip(labels, *sizes):
        if len(set(found) - {1}) > 1:
            name = f"subscript {label}" if isinstance(label, str) else "a dimension covered by ellipsis"
            raise RuntimeError(f"einsum(): {name} has sizes {found} in the operands, which do not broadcast")
    products, shape = [], sizes[0]
    for position in range(1, len(sizes)):
        # A dim is summed over as soon as no later operand has it.
        later = sizes[position + 1 :]
        done = [dim for dim in range(len(output), len(labels)) if all(size[dim] == 1 for size in later)]
        product, shape = _product(shape, sizes[position], done)
        products.append(product)
    last: Steps = []
    if summed:
        last = [(_view, shape[: len(output)]) if products else (sum, tuple(range(len(output), len(labels))))]
    return list(alignments), products, last


def _align(term: list[Label], shape: Shape, labels: list[Label]) -> tuple[Steps, Shape]:
    steps: Steps = []
    sizes: dict[Label, int] = {}
    for label, size in zip(term, shape):
        if label not in sizes:
            sizes[label] = size
        elif sizes[label] == size:
            steps.append((_merge, (list(sizes).index(label), len(sizes))))
        else:
            raise RuntimeError(
                f"einsum(): subscript {label} is repeated but the sizes don't match, {size} != {sizes[label]}"
            )
    for label in labels:
        if label not in sizes:
            sizes[label] = 1
            steps.append((_unsqueeze, (..., None)))
    steps.append((_permute, [list(sizes).index(label) for label in labels]))
    return steps, tuple(sizes[label] for label in labels)


def _product(a: Shape, b: Shape, done: list[int]) -> tuple[Any, Shape]:
    """How to multiply aligned tensors of shapes `a` and `b` and sum over the dims `done`; and the resulting shape."""
    dims = range(len(a))
    inner = [dim for dim in done if a[dim] != 1 and b[dim] != 1]
    first: list[Steps] = []
    for shape in a, b:
        alone = [dim for dim in done if shape[dim] != 1 and dim not in inner]
        first.append([(_sum_keeping_dims, alone)] if alone else [])
    a, b = (tuple(1 if dim in done and dim not in inner else shape[dim] for dim in dims) for shape in (a, b))
    result = tuple(1 if dim in inner else size for dim, size in enumerate(broadcast_shape(a, b)))
    if not inner:
        return (*first, mul, []), result

    batch = [dim for dim in dims if a[dim] != 1 and b[dim] != 1 and dim not in inner]
    rows = [dim for dim in dims if a[dim] != 1 and b[dim] == 1]
    columns = [dim for dim in dims if a[dim] == 1]
    left, right = first
    multiply: Callable[..., Tensor] = bmm
    if rows and columns and columns[-1] < rows[0]:  # the other way round, the result comes out in row order
        rows, columns, left, right, multiply = columns, rows, right, left, _bmm_reversed
    count, height, width = (math.prod(result[dim] for dim in group) for group in (batch, rows, columns))
    depth, order = math.prod(a[dim] for dim in inner), batch + rows + inner + columns
    left += [(_permute, order), (reshape, (count, height, depth))]
    right += [(_permute, batch + inner + columns + rows), (reshape, (count, depth, width))]
    after = [(_view, [result[dim] for dim in order]), (_permute, [order.index(dim) for dim in dims])]
    return (*first, multiply, after), result


# The steps. A plan is already checked, so these leave out the checks of the ops that they record.


def _permute(input: Tensor, dims: list[int]) -> Tensor:
    return record_view(PermuteBackward0, input._data.transpose(dims), input, dims)


def _unsqueeze(input: Tensor, key: Any) -> Tensor:
    return record_view(UnsqueezeBackward0, input._data[key], input, input._data.shape)


def _view(input: Tensor, shape: Shape) -> Tensor:
    return record_view(ViewBackward0, input._data.reshape(shape), input, input._data.shape)


def _merge(input: Tensor, dims: tuple[int, int]) -> Tensor:
    return movedim(diagonal(input, 0, *dims), -1, dims[0])


def _sum_keeping_dims(input: Tensor, dims: list[int]) -> Tensor:
    return sum(input, dims, True)


def _bmm_reversed(input: Tensor, mat2: Tensor) -> Tensor:
    return bmm(mat2, input)


# Reading the equation.


def _parse(equation: str, shapes: Sequence[Shape]) -> tuple[list[list[Label]], list[Label]]:
    """A label for each dim of each operand, and of the output."""
    inputs, arrow, result = equation.replace(" ", "").partition("->")
    texts = inputs.split(",")
    if len(texts) != len(shapes):
        amount = "fewer" if len(shapes) < len(texts) else "more"
        raise RuntimeError(f"einsum(): {amount} operands were provided than specified in the equation")
    terms = []
    for position, (text, shape) in enumerate(zip(texts, shapes)):
        terms.append(_labels(text, len(shape) - len(text) + 3, f"operand {position}"))
        if len(terms[-1]) != len(shape):
            raise RuntimeError(
                f"einsum(): the number of subscripts in the equation ({len(terms[-1])}) does not match the number of "
                f"dimensions ({len(shape)}) for operand {position}"
            )
    used = [label for term in terms for label in term]
    if not arrow:
        result = "..." + "".join(letter for letter in LETTERS if used.count(letter) == 1)
    output = _labels(result, len({label for label in used if isinstance(label, int)}), "the output")
    for label in output:
        if label not in used or output.count(label) > 1:
            fault = "appears more than once in the output" if label in used else "does not appear in any input operand"
            raise RuntimeError(f"einsum(): output subscript {label} {fault}")
    return terms, output


def _labels(text: str, hidden: int, owner: str) -> list[Label]:
    before, dots, after = text.partition("...")
    if not set(before + after) <= set(LETTERS):
        raise RuntimeError(
            f"einsum(): invalid subscript in {text!r} for {owner}, subscripts must be in [a-zA-Z], "
            "with at most one ellipsis (...)"
        )
    return [*before, *(range(-hidden, 0) if dots else ()), *after]


def _from_sublists(args: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    """``einsum(a, [0, 1], b, [1, 2], [0, 2])`` as an equation and its operands."""

    def spell(sublist: Sequence[Any]) -> str:
        if not all(item is ... or item in range(len(LETTERS)) for item in sublist):
            raise ValueError("einsum(): subscript in subscript list is not within the valid range [0, 52)")
        return "".join("..." if item is ... else LETTERS[item] for item in sublist)

    output = "->" + spell(args[-1]) if len(args) % 2 else ""
    return ",".join(map(spell, args[1::2])) + output, args[:-1:2]
