"""Hooks, custom Functions, grad modes and graph nodes."""

import threading

from parity.inputs import error_of, leaf, nested, wave


def case_tensor_hooks(torch):
    """Hooks see the summed gradient once, chain in order, and can be removed."""
    x, seen = leaf(torch, [1.0, 2.0]), []
    y = x * 3
    y.register_hook(lambda g: seen.append(g.clone()))
    y.register_hook(lambda g: g + 1)
    y.register_hook(lambda g: g * 10)
    y.register_hook(lambda g: g * 0).remove()
    x.register_hook(lambda g: seen.append(g.clone()))
    (y * y + y).sum().backward()
    return seen, x.grad


def case_retain_grad(torch):
    """retain_grad accumulates on a non-leaf and stores the value after hooks registered later."""
    x = leaf(torch, [1.0, 2.0])
    y = x * 2
    y.retain_grad()
    y.register_hook(lambda g: g * 100)
    loss = (y * y).sum()
    loss.backward(retain_graph=True)
    loss.backward()
    return y.grad, x.grad, y.is_leaf, y.retains_grad


def case_branch_order(torch):
    """Independent branches run backward in the reverse of their creation order."""
    x, order = leaf(torch, 1.0), []
    branches = dict.fromkeys("abcd", x * 2)
    for name, branch in branches.items():
        branch.register_hook(lambda g, name=name: order.append(name))
    (branches["c"] + branches["a"] + branches["d"] + branches["b"]).backward()
    return order


def case_custom_function(torch):
    """A Function runs without recording, takes non-tensors, and gets zeros for an unused output."""
    seen = {}

    class Pair(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, k, y):
            ctx.save_for_backward(x, y)
            ctx.k = k
            seen["forward"] = torch.is_grad_enabled(), (x * 2).requires_grad, list(ctx.needs_input_grad)
            return x * y * k, x + y

        @staticmethod
        def backward(ctx, first, second):
            x, y = ctx.saved_tensors
            seen["backward"] = torch.is_grad_enabled(), second
            return first * y * ctx.k + second, None, None

    x = leaf(torch, [1.0, 2.0])
    out, unused = Pair.apply(x, 3, torch.tensor([4.0, 5.0]))
    out.sum().backward()
    return out, unused, x.grad, seen, type(out.grad_fn).__name__


def case_function_wrong_gradient_count_raises(torch):
    """backward must return one value for each input of forward."""

    class Short(torch.autograd.Function):
        @staticmethod
        def forward(ctx, a, b):
            return a * b

        @staticmethod
        def backward(ctx, grad):
            return grad

    y = Short.apply(leaf(torch, 1.0), leaf(torch, 2.0))
    y.backward()


def case_unused_and_selected_inputs(torch):
    """An unused input is an error, None or zeros as asked; backward(inputs=) fills only those."""
    a, b, unused = leaf(torch, 2.0), leaf(torch, 5.0), leaf(torch, [1.0, 1.0])
    grad = torch.autograd.grad
    out = [
        error_of(lambda: grad(a * b, [a, unused])),
        grad(a * b, [a, unused], allow_unused=True),
        grad(a * b, [unused, b], materialize_grads=True),
    ]
    (a * b).backward(inputs=[b])
    return out, a.grad, b.grad


def case_second_backward_without_saved_tensors(torch):
    """Only nodes that saved a tensor refuse a second backward; x*2 saves its 2, x+2 saves nothing."""
    fns = {
        "add": lambda x: x + 2,
        "neg": lambda x: -x,
        "mean": lambda x: x.mean(),
        "view": lambda x: x.view(2, 1),
        "mul": lambda x: x * 2,
        "exp": lambda x: x.exp(),
    }
    out = {}
    for name, fn in fns.items():
        x = leaf(torch, [1.0, 2.0])
        loss = fn(x).sum()
        loss.backward()
        out[name] = error_of(loss.backward), x.grad
    return out


def case_jacobian_hessian_vjp(torch):
    """The functional API orders output axes before input axes and nests tuples by input."""
    functional = torch.autograd.functional
    m, v = wave(torch, 2, 3), wave(torch, 3, phase=2.0)
    return (
        functional.jacobian(lambda a, b: (a @ b).tanh(), (m, v)),
        functional.hessian(lambda b: (m @ b).exp().sum() + (b**3).sum(), v),
        functional.vjp(lambda b: (m @ b) ** 2, v, torch.tensor([1.0, -2.0])),
    )


def case_grad_modes(torch):
    """Modes work as decorators, calls and contexts; a decorated generator does not leak its mode."""
    x, out = leaf(torch, 1.0), {}

    @torch.no_grad()
    def stream():
        yield x * 2

    with torch.no_grad():
        with torch.enable_grad():
            out["re-enabled"] = x * 2
        torch.no_grad()(lambda: None)()
        out["after decorated call"] = x * 2
    paused = stream()
    out["generator"] = next(paused), x * 2
    paused.close()
    torch.set_grad_enabled(False)
    out["switched off"] = x * 2
    torch.set_grad_enabled(True)
    with torch.inference_mode():
        out["inference"] = x * 2
    return out


def case_grad_mode_is_per_thread(torch):
    """A thread started under no_grad still records, and its own switch stays its own."""
    x, out = leaf(torch, 2.0), {}

    def work():
        out["worker"] = x * x
        torch.set_grad_enabled(False)

    with torch.no_grad():
        first = threading.Thread(target=work)
        first.start()
        first.join()
        out["main"] = x * x
    second = threading.Thread(target=work)
    second.start()
    second.join()
    out["worker"].backward()
    return out, torch.is_grad_enabled(), x.grad


def case_graph_nodes(torch):
    """Graph viewers rely on node names, a None edge per constant, and one AccumulateGrad per leaf."""
    x, m = leaf(torch, [1.0, 2.0]), leaf(torch, nested(2, 2))
    outs = [
        x + 1,
        1 - x,
        x / 2,
        2 / x,
        x**2,
        2**x,
        x**x,
        x.relu(),
        x.sum(),
        x.sum(0),
        x.mean(),
        x.mean(0),
        m @ m,
        m @ x,
        x @ x,
        m.t(),
        m[0],
        m[:1],
        m.reshape(4),
    ]
    (left, _), (right, _) = (x * x).grad_fn.next_functions
    edges = [[node and type(node).__name__, slot] for node, slot in (x * 2).grad_fn.next_functions]
    return [type(y.grad_fn).__name__ for y in outs], left is right, left.variable is x, edges, x.grad_fn
