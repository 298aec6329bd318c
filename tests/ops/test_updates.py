"""``x += y`` and its like take a short way when there is nothing to record. No target or operand may notice."""

import operator

import pytest

from reference.testing import assert_same

TARGETS = {
    "dense": lambda t, base: base,
    "transposed": lambda t, base: base.t(),
    "with gaps": lambda t, base: base[:, ::2],
    "expanded": lambda t, base: base[:1].expand(3, 3),
    "0-d": lambda t, base: base[1, 1],
    "empty": lambda t, base: base[:0],
    "integers": lambda t, base: base.long(),
    "float16": lambda t, base: base.half(),
    "a leaf": lambda t, base: base.requires_grad_(),
    "a view of a leaf": lambda t, base: base.requires_grad_()[:],
    "a result": lambda t, base: base.requires_grad_() * 2,
    "from inference mode": lambda t, base: t.inference_mode()(base.clone)(),
}
OPERANDS = {
    "alike": lambda t, x: t.full_like(x, 3),
    "an int": lambda t, x: 3,
    "a float": lambda t, x: 0.1,
    "a bool": lambda t, x: True,
    "wider": lambda t, x: t.full(x.shape, 0.1, dtype=t.float64),
    "a row": lambda t, x: x.new_full(x.shape[-1:], 3),
    "a 0-d tensor": lambda t, x: x.new_tensor(3),
    "too large": lambda t, x: t.ones(2, *x.shape, dtype=x.dtype),
    "itself": lambda t, x: x,
    "its transpose": lambda t, x: x.t(),
    "tracked": lambda t, x: t.full(x.shape, 3.0, requires_grad=True),
}
UPDATES = [
    *(operator.iadd, operator.isub, operator.imul, operator.itruediv),
    lambda x, y: x.add_(y, alpha=2),
    lambda x, y: x.sub_(y, alpha=0.5),
    lambda x, y: x.copy_(y),
    lambda x, y: x.zero_(),
    lambda x, y: operator.setitem(x, ..., y),
]


@pytest.mark.parametrize("recording", [True, False])
@pytest.mark.parametrize("target", TARGETS)
def test_updates(target, recording):
    for operand in OPERANDS.values():
        for update in UPDATES:

            def program(t, operand=operand, update=update):
                base = t.arange(1.0, 10).reshape(3, 3).clone()
                x = TARGETS[target](t, base)
                y = operand(t, x)
                try:
                    with t.set_grad_enabled(recording):
                        update(x, y)
                except RuntimeError:
                    return "refused"
                return x.detach(), base.detach(), x.requires_grad, base._version

            assert_same(program)


KEYS = {
    "a mask": lambda t, x: x > 4,
    "a mask of rows": lambda t, x: x[:, 0] > 2,
    "a mask that is too short": lambda t, x: x[:2, 0] > 2,
    "rows": lambda t, x: t.tensor([2, -3]),
    "rows, one out of range": lambda t, x: t.tensor([0, 3]),
    "pairs": lambda t, x: (t.tensor([0, 1, 2]), t.tensor([1, 1, 0])),
    "a mask and columns": lambda t, x: (x[:, 0] > 2, t.tensor([0, 2])),
    "a 0-d uint16": lambda t, x: t.tensor(1, dtype=t.uint16),
    "rows in uint32": lambda t, x: t.tensor([2, 0, 1], dtype=t.uint32),
    "rows in NumPy's uint16": lambda t, x: t.tensor([2, 0], dtype=t.uint16).numpy(),
    "too many": lambda t, x: (t.tensor([0]),) * 3,
    "0-d tensors": lambda t, x: (t.tensor(1), t.tensor(2)),
    "every other row": lambda t, x: slice(None, None, 2),
}


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("shape", [None, (), (1,), (3,), (1, 1, 3), (2, 3), (4,)])
def test_writes_through_a_key(key, shape):
    def program(t):
        x = t.arange(1.0, 10).reshape(3, 3).clone()
        try:
            x[KEYS[key](t, x)] = -1 if shape is None else t.rand(shape)
        except (IndexError, RuntimeError) as error:
            return type(error).__name__
        return x, x._version

    assert_same(program)
