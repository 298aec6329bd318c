"""Subclasses, duck types and modes. Each case runs on both engines, and must give the same text."""

import inspect
import io
import pickle
import subprocess
import sys

import pytest
import torch as pytorch

import minigrad
from minigrad.overrides.functions import watch_subclasses


@pytest.fixture(autouse=True)
def watched(short_paths):
    """As the classes below asked when they were defined."""
    watch_subclasses()


class Ours(minigrad.Tensor):
    pass


class Theirs(pytorch.Tensor):
    pass


def outcome(function, *args):
    try:
        return repr(function(*args))
    except (TypeError, RuntimeError) as error:
        return type(error).__name__


KEPT = """
x + 1; 2 - x; plain * x; x @ plain; x.sum(); x[0]; plain[x.long()[0] - 1]; x.T; x.data; x.detach(); x.max(0); list(x)
x.split(1); torch.cat([plain, x]); torch.add(plain, other=x); F.linear(plain, x); F.relu(x); x.shape; x.tolist()
x == plain; x.new_zeros(2); torch.zeros_like(x); torch.tensor(x.tolist()); torch.as_tensor(x) is x; x.float() is x
x.detach().add_(1); plain.add_(x.detach()); x.as_subclass(torch.Tensor); Sub([1, 2]); Sub(plain); f"{x.sum()}"
nn.Parameter(x); isinstance(nn.Parameter(x), nn.Parameter); nn.Parameter(plain) * x
x + plain.as_subclass(Child); x + plain.as_subclass(Other); Weight(plain); Weight(plain) + 1; Double.apply(x)
(x.sum().backward(), leaf.grad); torch.autograd.grad(x.sum(), leaf); torch.Tensor._make_subclass(Sub, plain, True)
torch.vmap(torch.sin)(plain); [torch.overrides.has_torch_function([each]) for each in (x, plain, Weight(plain), 1)]
[torch.overrides.is_tensor_like(each) for each in (x, plain, 1)]
"""


@pytest.mark.parametrize("code", KEPT.strip().replace("\n", "; ").split("; "))
def test_the_default_keeps_the_subclass(code):
    def run(torch):
        class Double(torch.autograd.Function):
            forward = backward = staticmethod(lambda ctx, x: x * 2)

        Sub = type("Sub", (torch.Tensor,), {})
        leaf = torch.tensor([[1.0, 2], [3, 4]], requires_grad=True)
        names = {"Child": Sub, "Other": torch.Tensor, "Weight": torch.nn.Parameter}
        scope = {name: type(name, (base,), {}) for name, base in names.items()}
        scope |= {"x": leaf.as_subclass(Sub), "plain": torch.ones(2, 2), "nn": torch.nn, "F": torch.nn.functional}
        return outcome(eval, code, {**scope, **locals()})

    assert run(minigrad) == run(pytorch)


CALLS = {
    "torch.add(x, 1)": "torch.add",
    "x.add(1)": "torch.Tensor.add",
    "x + 1": "torch.Tensor.add",
    "plain * x": "torch.Tensor.mul",
    "1 - x": "torch.Tensor.__rsub__",
    "x == 1": "torch.Tensor.__eq__",
    "x[0]": "torch.Tensor.__getitem__",
    "x.grad": "torch.Tensor.grad.__get__",
    "x.to(torch.int8)": "torch.Tensor.to",
    "x.requires_grad_()": "torch.Tensor.requires_grad_",
    "torch.stack([plain, x])": "torch.stack",
    "torch.empty_like(x)": "torch.empty_like",
    "torch.nn.functional.linear(plain, x)": "torch.nn.functional.linear",
    "torch.nn.functional.softmax(x, 0)": "torch.nn.functional.softmax",
}


@pytest.mark.parametrize("torch", [minigrad, pytorch])
@pytest.mark.parametrize("code", CALLS)
def test_an_override_is_told_which_function_was_called(torch, code):
    def tell(self, func, types, args=(), kwargs=None):
        return func

    plain = torch.ones(2, 2)
    x = plain.as_subclass(type("Telling", (torch.Tensor,), {"__torch_function__": classmethod(tell)}))
    expected = eval(CALLS[code])
    assert eval(code, {"torch": torch, "x": x, "plain": plain}) == expected
    with type("Mode", (torch.overrides.TorchFunctionMode,), {"__torch_function__": tell})():
        assert eval(code, {"torch": torch, "x": plain, "plain": plain}) == expected


def test_a_duck_type_needs_no_watcher():
    program = """if True:
        import minigrad as torch
        class Duck:
            __torch_function__ = classmethod(lambda cls, func, types, args=(), kwargs=None: func)
        x, duck, F = torch.ones(2, 2), Duck(), torch.nn.functional
        assert torch.mean(duck) is torch.mean and torch.empty_like(duck) is torch.empty_like
        assert x + duck is torch.Tensor.add and torch.cat([x, duck]) is torch.cat and F.linear(x, duck) is F.linear
        assert not torch.core.door.watchers
    """
    subprocess.run([sys.executable, "-c", program], check=True)


def order_of_asking(torch):
    asked = []

    def decline(cls, func, types, args=(), kwargs=None):
        asked.append((cls.__name__, [kind.__name__ for kind in types], kwargs))
        return NotImplemented

    First, Second = (type(name, (), {"__torch_function__": classmethod(decline)}) for name in "AB")
    return outcome(torch.cat, [First(), Second(), type("C", (First,), {})(), First()]), asked


def nested_modes(torch):
    seen = []

    class Noting(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            seen.append((self is inner, torch.overrides.resolve_name(func)))
            return func(*args, **kwargs or {})

    own = torch.overrides.wrap_torch_function(lambda x: (x,))(lambda x: x.exp())
    with Noting(), Noting() as inner:
        x = torch.ones(2, requires_grad=True)
        own(torch.nn.functional.gelu(x)).sum().backward()
        with torch._C.DisableTorchFunction():
            x.cos()
    return seen, x.sin()


def switched_off(torch):
    x = torch.ones(1).as_subclass(type("Sub", (torch.Tensor,), {}))
    with torch._C.DisableTorchFunctionSubclass():
        inside = x + 1
    return inside, x + 1


def copies(torch):
    x = torch.ones(2).as_subclass(Ours if torch is minigrad else Theirs)
    x.note = ["kept"]
    torch.save(x, file := io.BytesIO())
    loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    made = pickle.loads(pickle.dumps(x)), loaded
    return [(type(each) is type(x), each.note, each.tolist()) for each in made]


@pytest.mark.parametrize("case", [order_of_asking, nested_modes, switched_off, copies])
def test_both_engines_agree(case):
    assert repr(case(minigrad)) == repr(case(pytorch))


# These compute nothing from a tensor's values.
DESCRIBING = """
as_subclass data_ptr device dim dtype element_size get_device is_complex is_conj is_contiguous is_cpu is_floating_point
is_inference is_meta is_neg is_pinned is_shared itemsize nbytes ndim ndimension nelement numel output_nr retains_grad
shape size stride
""".split()


def test_every_op_passes_the_door():
    members = {name: inspect.getattr_static(minigrad.Tensor, name) for name in dir(minigrad.Tensor)}
    found = [(name, getattr(member, "fget", member)) for name, member in members.items() if name not in DESCRIBING]
    for path in "nn.functional", "linalg", "special":
        ours, theirs = eval(f"minigrad.{path}, pytorch.{path}")
        found += [(name, value) for name, value in vars(ours).items() if hasattr(theirs, name)]
    overridable = pytorch.overrides.get_overridable_functions()[pytorch]
    found += [(each.__name__, getattr(minigrad, each.__name__, None)) for each in overridable]
    functions = [(name, value) for name, value in found if name[0] != "_" and inspect.isfunction(value)]
    assert len(functions) > 800
    assert not " ".join(name for name, value in functions if not hasattr(value, "bare"))
