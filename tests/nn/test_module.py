"""`nn.Module` and the containers: registering, hooks, state dicts, copying and printing."""

import copy
import gc
import pickle
import weakref
from collections import OrderedDict

import pytest

import minigrad
from reference.testing import assert_same

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning")


def small(torch):
    nn = torch.nn
    return nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3), nn.Sequential(nn.Tanh(), nn.Linear(3, 1)))


def failure(action):
    try:
        action()
    except Exception as error:
        return type(error).__name__, str(error)


def writing_to_the_tables(torch):
    net, seen = small(torch), []
    layer = net[0]
    layer._parameters["weight"] = torch.ones(3, 2) * 2
    seen.append(layer(torch.ones(2)))
    del layer._parameters["bias"]
    layer._buffers.update(extra=torch.ones(1))
    seen += [hasattr(layer, "bias"), layer.extra, layer._buffers.pop("extra"), hasattr(layer, "extra")]
    net._modules = OrderedDict(only=torch.nn.ReLU())
    return seen, repr(net), hasattr(net, "0"), repr(net.only)


def a_name_moves_between_tables(torch):
    nn, seen = torch.nn, []
    net = nn.Module()
    for value in (
        nn.Buffer(torch.ones(1), persistent=False),
        torch.zeros(1),
        nn.ReLU(),
        None,
        nn.Parameter(torch.ones(1)),
        None,
    ):
        net.x = value
        seen.append(
            [net.x is value, list(net._parameters), list(net._buffers), list(net._modules), list(net.state_dict())]
        )
    del net.x
    return seen, failure(lambda: net.x)


def names_belong_to_the_user(torch):
    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self._table, self._register, self.loss = torch.nn.Embedding(2, 2), 3, torch.nn.MSELoss()
            self.head = torch.nn.Linear(2, 1)

        def loss(self):
            return "the method"

        def __setstate__(self, state):
            self.__dict__.update(state)

    return repr(Net()), Net().loss(), copy.deepcopy(Net()).head.weight


def a_replaced_child_keeps_its_place(torch):
    net = small(torch)
    net[0] = torch.nn.Identity()
    net.set_submodule("2.0", torch.nn.ReLU())
    return repr(net), net.get_parameter("2.1.bias"), net.get_buffer("1.running_var")


def shared_members(torch):
    layer = torch.nn.Linear(1, 1)
    net = torch.nn.Sequential(layer, torch.nn.Sequential(layer), layer)
    walks = (
        net.named_modules(),
        net.named_modules(remove_duplicate=False),
        net.named_children(),
        net.named_parameters("p"),
        net.named_parameters(remove_duplicate=False),
    )
    return [[name for name, _ in walk] for walk in walks], len(net), list(net.state_dict())


def conversions(torch):
    net = small(torch)
    weight = net[0].weight
    net(torch.randn(4, 2)).sum().backward()
    net.double().to("cpu").to(torch.device("cpu"), non_blocking=True).zero_grad(set_to_none=False)
    return net[0].weight is weight, weight.grad, copy.deepcopy(net.state_dict()), net.to(torch.ones(1)).state_dict()


def loading(torch):
    net, state = small(torch), small(torch).state_dict()
    wrong = {**state, "0.weight": torch.ones(1), "2.1.extra": torch.ones(1), "5.bias": torch.ones(1)}
    del wrong["1.bias"], wrong["1.num_batches_tracked"]
    message, report = failure(lambda: net.load_state_dict(wrong)), net.load_state_dict(state, assign=True)
    shared = net[0].weight.data_ptr() == state["0.weight"].data_ptr()
    return (
        message,
        str(report),
        shared,
        net[0].weight,
        dict(net.state_dict()._metadata),
        str(net.load_state_dict({}, False)),
    )


def extra_state(torch):
    class Counter(torch.nn.Module):
        count = 0

        def get_extra_state(self):
            return self.count + 1

        def set_extra_state(self, state):
            self.count = state

    net = torch.nn.ModuleDict({"a": Counter()})
    net.load_state_dict(net.state_dict())
    return net.state_dict()


def forward_hooks(torch):
    layer, calls = torch.nn.Linear(2, 2), []
    layer.register_forward_pre_hook(lambda module, args: args[0] * 2)
    layer.register_forward_pre_hook(
        lambda module, args, kwargs: ((args[0] + 1,), kwargs), with_kwargs=True, prepend=True
    )
    layer.register_forward_hook(lambda module, args, output: calls.append(output), always_call=True)
    with layer.register_forward_hook(lambda module, args, kwargs, output: -output, with_kwargs=True):
        hooked = layer(torch.ones(2))
    with torch.nn.modules.module.register_module_forward_hook(lambda module, args, output: calls.append("global")):
        plain = layer(torch.ones(2))
    return hooked, plain, failure(lambda: layer(torch.ones(5)))[0], calls


def backward_hooks(torch):
    net, calls = small(torch), []
    for layer in (net[0], net[2]):
        layer.register_full_backward_hook(lambda module, *grads: calls.append(grads))
    net[2].register_full_backward_hook(lambda module, grad_input, grad_output: (grad_input[0] * 3,))
    net[2].register_full_backward_pre_hook(lambda module, grad_output: (grad_output[0] + 1,))
    net[2][1].register_backward_hook(lambda module, *grads: calls.append(grads))
    output = net(torch.randn(4, 2))
    output.pow(2).sum().backward()
    return output, calls, net[1].weight.grad


def backward_hook_with_several_values(torch):
    class Pair(torch.nn.Module):
        def forward(self, a, scale, b):
            return a * scale, "text", a * b

    pair, calls, a = Pair(), [], torch.ones(2, requires_grad=True)
    pair.register_full_backward_hook(lambda module, *grads: calls.append(grads))
    pair(a, 2, torch.ones(2))[2].sum().backward()
    return calls, a.grad


def sequences(torch):
    nn = torch.nn
    layers = nn.ModuleList([nn.Linear(1, 1), nn.Linear(1, 1), nn.Sequential(nn.ReLU()), nn.Sequential(nn.ReLU())])
    layers += [nn.Tanh()]
    layers.insert(1, nn.Linear(1, 1))
    chain = nn.Sequential(OrderedDict(a=nn.ReLU(), b=nn.Tanh(), c=nn.Sigmoid()))
    shown = [layers, layers[1:3], layers[-1], chain[1:], chain + chain, chain * 2, nn.ModuleList(), nn.Sequential()]
    return list(map(repr, shown)), repr(chain.pop(0)), repr(chain.append(nn.ELU())), failure(lambda: layers[9])


def parameter_containers(torch):
    nn = torch.nn
    listed = nn.ParameterList([torch.ones(2, 3), nn.Parameter(torch.ones(1)), "text"])
    named = nn.ParameterDict({"b": torch.ones(2), "a": nn.Parameter(torch.zeros(1, 2))})
    net = nn.ModuleDict({"named": named, "listed": listed})
    return repr(net), net.state_dict(), list(listed[:2]), dict(named.items()), "a" in named, len(net)


def parameters_print(torch):
    parameter = torch.nn.Parameter(torch.ones(2, 2))
    frozen = torch.nn.Parameter(torch.arange(3), requires_grad=False)
    others = parameter * 2, parameter.data, copy.deepcopy(parameter), pickle.loads(pickle.dumps(parameter))
    return [(str(each), str(type(each))) for each in (parameter, frozen, *others)]


def methods_print(torch):
    net = small(torch)
    return str(net.parameters), str(net.state_dict), str(net.named_parameters()).partition(" at ")[0]


def copies_are_independent(torch):
    net = small(torch)
    twins = copy.deepcopy(net), pickle.loads(pickle.dumps(net))
    for twin in twins:
        twin[0].bias = torch.nn.Parameter(torch.zeros(3))
    return [(each[0].bias, each[0].weight is each[0]._parameters["weight"]) for each in (net, *twins)]


def lazy_layers(torch):
    nn = torch.nn
    net, twin = (
        nn.Sequential(nn.LazyConv2d(2, 2), nn.LazyBatchNorm2d(), nn.Flatten(), nn.LazyLinear(2)).double() for _ in "ab"
    )
    before = [repr(net), repr(net[0].weight), failure(lambda: net[0].weight + 1)[0]]
    optimizer = torch.optim.SGD(net.parameters(), 0.1)
    x = torch.randn(3, 1, 3, 3, dtype=torch.float64)
    net(x).pow(2).sum().backward()
    optimizer.step()
    twin.load_state_dict(net.state_dict())
    return before, repr(net), twin(x), net.state_dict()


def data_parallel(torch):
    net = torch.nn.DataParallel(small(torch))
    state = net.state_dict()
    torch.nn.modules.utils.consume_prefix_in_state_dict_if_present(state, "module.")
    return repr(net), net(torch.randn(2, 2)), list(net.state_dict()), list(state)


@pytest.mark.parametrize(
    "program",
    [
        writing_to_the_tables,
        a_name_moves_between_tables,
        a_replaced_child_keeps_its_place,
        shared_members,
        names_belong_to_the_user,
        conversions,
        loading,
        extra_state,
        forward_hooks,
        backward_hooks,
        backward_hook_with_several_values,
        sequences,
        parameter_containers,
        parameters_print,
        methods_print,
        copies_are_independent,
        lazy_layers,
        data_parallel,
    ],
)
def test_same_as_pytorch(program):
    assert_same(program)


MISTAKES = {
    "no forward": lambda torch: torch.nn.Module()(1),
    "no init": lambda torch: setattr(object.__new__(torch.nn.Module), "layer", torch.nn.ReLU()),
    "called with no init": lambda torch: object.__new__(torch.nn.ReLU)(torch.ones(1)),
    "argument to init": lambda torch: torch.nn.Tanh(1),
    "class for a layer": lambda torch: torch.nn.Sequential(torch.nn.ReLU),
    "list for layers": lambda torch: torch.nn.Sequential([torch.nn.ReLU()]),
    "number for a child": lambda torch: setattr(small(torch), "0", 1),
    "dotted name": lambda torch: torch.nn.Module().register_buffer("a.b", None),
    "name taken": lambda torch: torch.nn.Module().add_module("train", None),
    "integer module": lambda torch: small(torch).to(torch.int64),
    "integer parameter": lambda torch: torch.nn.Parameter(torch.arange(2)),
    "mode": lambda torch: small(torch).train("yes"),
    "path for a state dict": lambda torch: small(torch).load_state_dict("model.pt"),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_mistakes(name):
    assert_same(MISTAKES[name], raises=True)


def test_dropping_a_model_frees_it_without_the_collector():
    net = small(minigrad)
    weight = weakref.ref(net[0].weight)
    gc.disable()
    try:
        del net
        assert weight() is None
    finally:
        gc.enable()
