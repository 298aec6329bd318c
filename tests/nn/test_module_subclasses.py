"""Modules as libraries subclass, wrap and initialise them."""

import copy
import io

import pytest
import torch as pytorch

import minigrad
from reference.testing import assert_same

OVERRIDABLE = """append extend insert pop clear update keys values items get setdefault copy add_module
__getitem__ __setitem__ __delitem__ __iter__ __contains__""".split()
LIST_STEPS = ["c[0]", "c[1:]", "c[0] = new", "del c[0]", "c.append(new)", "c.extend([new])", "c += plain", "list(c)"]
MODULE_LIST_STEPS = [*LIST_STEPS, "c.insert(1, new)", "c.pop(0)", "c + plain"]
DICT_STEPS = ["c['a']", "c['z'] = new", "del c['a']", "'a' in c", "list(c)", "c.pop('a')", "c.clear()"]
DICT_STEPS += ["c.update({'z': new})", "list(c.values())", "list(c.items())"]
STEPS = {
    "Sequential": [*MODULE_LIST_STEPS, "c *= 3"],
    "ModuleList": MODULE_LIST_STEPS,
    "ParameterList": [step for step in LIST_STEPS if "del" not in step],
    "ModuleDict": DICT_STEPS,
    "ParameterDict": [
        *DICT_STEPS,
        *("c.get('a')", "c.setdefault('a')", "c.setdefault('z', new)", "c.copy()", "c.popitem()"),
        *("c |= {'z': new}", "c = c | plain", "c = c.fromkeys('xy', new)", "list(reversed(c))"),
    ],
}


@pytest.mark.parametrize(
    ("name", "step"), [(name, step) for name in STEPS for step in [*STEPS[name], "c = type(c)()", "len(c)"]]
)
def test_a_container_calls_the_overrides_that_pytorchs_does(name, step):
    def program(torch):
        base, called = getattr(torch.nn, name), set()

        def noting(method):
            return lambda self, *args: called.add(method) or getattr(base, method)(self, *args)

        subclass = type("Sub", (base,), {method: noting(method) for method in OVERRIDABLE if hasattr(base, method)})
        new, *members = [torch.nn.Parameter(torch.ones(n)) if "Param" in name else torch.nn.ELU(n) for n in (1, 2, 3)]
        args = members if name == "Sequential" else [dict(zip("ba", members)) if "Dict" in name else members]
        scope = {"c": subclass(*args), "plain": base(*args), "new": new}
        first, original = sorted(called), scope["c"]
        called.clear()
        exec(step, scope)
        return first, sorted(called), repr(scope["c"]), scope["c"] is original

    assert_same(program)


def update_means_something_else(torch):
    class Metrics(torch.nn.ModuleDict):
        def update(self, prediction, target):
            pass

    return len(Metrics())


def overrides_of_whole_tree_methods(torch):
    calls = []

    class Metric(torch.nn.Sequential):
        def to(self, device):
            calls.append(device)
            return super().to(device)

        def _apply(self, fn):
            calls.append("_apply")
            return super()._apply(fn)

        def children(self):
            return iter(())

    metric = Metric(torch.nn.Dropout()).double().float().half().cpu().to("cpu").eval()
    return calls, metric[0].training


def lazy_subclass(torch):
    class Doubled(torch.nn.LazyLinear):
        def forward(self, x):
            return x @ self.weight.T * 2

    layer = Doubled(1)
    return layer(torch.ones(2)), layer(torch.ones(2)), repr(layer)


def lazy_data(torch):
    layer = torch.nn.LazyLinear(1).double()
    weight = layer.weight
    facts = weight.data.normal_(), weight.size(), weight.ndim, weight.dtype, weight.is_floating_point(), weight.grad
    layer.bias.data.zero_()
    return facts, str(weight.device), repr(weight.to("cpu")), layer(torch.ones(2).double())


def lazy_checkpoint(torch):
    file = io.BytesIO()
    torch.save(torch.nn.LazyLinear(1).state_dict(), file)
    return repr(torch.load(io.BytesIO(file.getvalue()), weights_only=False))


def net(torch):
    return torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2))


def compiled_names(torch):
    compiled = torch.compile(net(torch))
    names = list(compiled.state_dict()), [name for name, _ in compiled.named_modules()]
    return names, repr(compiled), len(compiled), isinstance(compiled, torch._dynamo.eval_frame.OptimizedModule)


def compiled_attributes(torch):
    layer = torch.nn.Linear(2, 1).eval()
    compiled = torch.compile(layer, mode="reduce-overhead")
    before = compiled.training
    compiled.note, compiled.extra = 3, torch.nn.Parameter(torch.ones(1))
    compiled.train().double()
    del compiled.bias
    return before, layer.training, layer.note, compiled.weight is layer.weight, compiled.state_dict()


def compiled_copy(torch):
    compiled = torch.compile(dynamic=True)(net(torch))
    twin = copy.deepcopy(compiled)
    return twin._orig_mod is compiled._orig_mod, repr(twin.load_state_dict(compiled.state_dict())), twin.state_dict()


def not_compiled(torch):
    layer = net(torch)
    return torch.compile(layer, disable=True) is layer, list(torch.compile(disable=True)(layer).state_dict())


@pytest.mark.parametrize(
    "program",
    [
        *(update_means_something_else, overrides_of_whole_tree_methods, lazy_subclass, lazy_data, lazy_checkpoint),
        *(compiled_names, compiled_attributes, compiled_copy, not_compiled),
    ],
)
def test_programs(program):
    assert_same(program)


MISTAKES = {
    "mode": lambda t: t.compile(net(t), mode="fast"),
    "mode_and_options": lambda t: t.compile(net(t), mode="default", options={}),
    "keyword": lambda t: t.compile(net(t), full_graph=True),
    "not_callable": lambda t: t.compile(3),
    "keys_without_the_prefix": lambda t: t.compile(net(t)).load_state_dict(net(t).state_dict()),
    "lazy_op": lambda t: t.nn.LazyLinear(1).weight + 1,
    "deterministic": lambda t: t.use_deterministic_algorithms("yes"),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_mistakes(name):
    assert_same(MISTAKES[name], raises=True)


def test_a_compiled_module_trains_and_runs_both_sets_of_hooks():
    layer, calls = minigrad.nn.LazyLinear(1), []
    compiled = minigrad.compile(layer)
    layer.register_forward_hook(lambda *_: calls.append("inner"))
    compiled.register_forward_hook(lambda *_: calls.append("outer"))
    compiled(minigrad.ones(2)).backward()
    assert calls == ["inner", "outer"] and layer.weight.grad.tolist() == [[1, 1]]


def test_a_whole_compiled_module_opens_in_pytorch():
    file = io.BytesIO()
    minigrad.save(minigrad.compile(net(minigrad)), file)
    loaded = pytorch.load(io.BytesIO(file.getvalue()), weights_only=False)
    assert repr(loaded) == repr(pytorch.compile(net(pytorch)))
