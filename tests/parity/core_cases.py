"""Operators, broadcasting and the backward pass."""

from parity.inputs import error_of, grads, leaf, nested


def case_operators_and_reflected_forms(torch):
    """Every operator works with a Python number on either side and with two tensors."""
    a, b = [0.5, 2.0, 3.0], [1.5, -0.5, 2.0]
    one = [
        lambda x: x + 2,
        lambda x: 2 + x,
        lambda x: x - 2,
        lambda x: 2 - x,
        lambda x: x * 3,
        lambda x: 3 * x,
        lambda x: x / 4,
        lambda x: 4 / x,
        lambda x: x**3,
        lambda x: 3**x,
        lambda x: x**-0.5,
        lambda x: -x,
    ]
    two = [lambda x, y: x + y, lambda x, y: x - y, lambda x, y: x * y, lambda x, y: x / y, lambda x, y: x**y]
    return [grads(torch, f, a) for f in one] + [grads(torch, f, a, b) for f in two]


def case_unary_functions_and_methods(torch):
    """Each unary op exists as a function and as a method, and applies the chain rule."""
    out = {}
    for name in "relu sin cos exp log tanh sigmoid sqrt abs".split():
        data = [0.25, 1.0, 4.0] if name in ("log", "sqrt") else [-1.5, 0.0, 0.75]
        out[name] = [
            grads(torch, lambda x: getattr(torch, name)(x * 2) * 3, data),
            grads(torch, lambda x: getattr(x, name)() * x, data),
        ]
    return out


def case_saturated_tanh_and_sigmoid(torch):
    """Huge inputs saturate with zero gradient and no overflow warning."""
    data = [-1000.0, -95.0, 0.0, 95.0, 1000.0]
    return grads(torch, torch.tanh, data), grads(torch, torch.sigmoid, data)


def case_same_tensor_on_both_sides(torch):
    """x*x, x+x, x-x, x/x and x**x send a gradient through both operands."""
    fns = [lambda x: x * x, lambda x: x + x, lambda x: x - x, lambda x: x / x, lambda x: x**x, lambda x: x * x * x]
    return [grads(torch, f, [0.5, 3.0]) for f in fns]


def case_diamond_with_uneven_arms(torch):
    """A shared intermediate waits for its short and its long consumer."""

    def fn(x):
        shared = x.sin() * 2
        return shared * (shared.exp() + 1).log().tanh() + shared

    return grads(torch, fn, [0.3, -1.2])


def case_stacked_diamonds(torch):
    """Eighty diamonds in a row have 2**80 paths, so each node must run only once."""
    x = y = leaf(torch, 1.5)
    for _ in range(80):
        y = y * 0.25 + y * 0.75
    y.backward()
    return y, x.grad


def case_chain_20000_deep(torch):
    """Neither backward nor freeing the graph is limited by recursion depth."""
    x = y = torch.tensor(0.5, dtype=torch.float64, requires_grad=True)
    for _ in range(10_000):
        y = y * 1.0001 + 0.001
    y.backward()
    value = y.item()
    del y
    return value, x.grad


def case_broadcast_gradients(torch):
    """Gradients are summed back over added and stretched axes and keep the operand's shape."""
    pairs = [((), (2, 3)), ((1,), (2, 3)), ((3, 1), (1, 3)), ((3,), (3, 3)), ((2, 1, 3), (4, 1)), ((1, 1), (3,))]
    return [grads(torch, lambda a, b: (a * b + a).sin() - b, nested(*s), nested(*t, phase=2.0)) for s, t in pairs]


def case_sum_and_mean_over_dims(torch):
    """Reductions over negative, multiple and kept dims restore the right axis going backward."""
    fns = [
        lambda x: x.sum(1),
        lambda x: x.mean(-1),
        lambda x: x.sum((0, 2)),
        lambda x: x.mean(dim=(0, -1), keepdim=True),
        lambda x: torch.sum(x, dim=0, keepdim=True),
        torch.mean,
    ]
    return [grads(torch, lambda x: f(x) ** 2, nested(3, 3, 2)) for f in fns]


def case_matmul_every_rank(torch):
    """matmul differentiates vector, matrix and broadcast batch operands."""
    pairs = [
        ((3,), (3,)),
        ((3, 3), (3,)),
        ((3,), (3, 3)),
        ((2, 3), (3, 4)),
        ((2, 2, 3), (3,)),
        ((3,), (2, 3, 2)),
        ((2, 3), (4, 3, 2)),
        ((2, 1, 2, 3), (3, 3, 2)),
    ]
    return [grads(torch, lambda a, b: (a @ b).sin(), nested(*s), nested(*t, phase=2.0)) for s, t in pairs]


def case_accumulation_keeps_leaves_apart(torch):
    """Two leaves fed by one add own separate gradients, and the caller's seed is never written to."""
    a, b, seed = leaf(torch, [1.0, 2.0]), leaf(torch, [3.0, 4.0]), torch.tensor([1.0, 10.0])
    (a + b).backward(seed)
    (a * 5).sum().backward()
    (a * a).sum().backward()
    return a.grad, b.grad, seed


def case_retain_graph_doubles_only_leaves(torch):
    """A repeated backward doubles the leaf gradient and leaves nothing on intermediates."""
    x = leaf(torch, [1.0, 2.0])
    hidden = x * x
    loss = (hidden * hidden).sum()
    loss.backward(retain_graph=True)
    first = x.grad * 1
    loss.backward()
    return first, x.grad, hidden.grad, loss.grad


def case_second_backward_raises(torch):
    """Saved tensors are freed by the first backward."""
    x = leaf(torch, 2.0)
    y = x * x
    y.backward()
    y.backward()


def case_non_scalar_backward_raises(torch):
    """backward() needs an explicit gradient for more than one element."""
    y = leaf(torch, [1.0, 2.0]) * 2
    y.backward()


def case_misuse_error_types(torch):
    """Everyday mistakes raise PyTorch's exception type, not NumPy's."""
    x, three = leaf(torch, [1.0, 2.0]), torch.tensor([1.0, 2.0, 3.0])
    return {
        "broadcast": error_of(lambda: x + three),
        "matmul": error_of(lambda: x @ three),
        "item": error_of(x.item),
        "no graph": error_of(three.sum().backward),
        "integer leaf": error_of(lambda: leaf(torch, [1, 2])),
        "dim": error_of(lambda: x.sum(1)),
        "seed shape": error_of(lambda: (x * 2).backward(three)),
        "string": error_of(lambda: x + "a"),
        "ragged": error_of(lambda: torch.tensor([[1.0], [1.0, 2.0]])),
    }


def case_no_grad_and_detach(torch):
    """no_grad and detach cut the graph, nest properly and are undone by an exception."""
    x = leaf(torch, 3.0)
    with torch.no_grad():
        with torch.no_grad():
            pass
        frozen, made_inside = x * x, leaf(torch, 1.0)
    try:
        with torch.no_grad():
            raise KeyError
    except KeyError:
        pass
    y = frozen * x + x.detach() * x
    y.backward()
    return frozen, made_inside, y, y.item(), x.grad


def case_grad_of_grad_of_grad(torch):
    """create_graph gives higher derivatives, and autograd.grad leaves .grad alone."""
    x = leaf(torch, [0.4, 1.3])
    y, orders = x.sin() * x.exp() + x.sigmoid() / x + x.tanh() * x.sqrt(), []
    for _ in range(3):
        (y,) = torch.autograd.grad(y.sum(), x, create_graph=True)
        orders.append(y)
    return orders, x.grad


def case_sgd_fits_a_line(torch):
    """SGD updates plain leaves in place, and zero_grad sets gradients to None."""
    w, b = leaf(torch, [0.0, 0.5]), leaf(torch, 0.0)
    x, y = torch.tensor(nested(4, 2)), torch.tensor([1.0, -1.0, 0.5, 2.0])
    optimizer, losses = torch.optim.SGD([w, b], lr=0.1), []
    for _ in range(15):
        loss = ((x @ w + b - y) ** 2).mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    return losses, w, b, w.grad, b.grad
