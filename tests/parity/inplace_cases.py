"""Views and in-place writes."""

from parity.inputs import error_of, grads, leaf, nested, probe


def case_on_leaf_raises(torch):
    """A hand-written update outside no_grad is refused."""
    w = leaf(torch, [1.0, 2.0])
    w -= 0.1


def case_on_view_of_leaf_raises(torch):
    """Writing through a view of a leaf is refused too."""
    row = leaf(torch, nested(2, 2))[0]
    row.mul_(2)


def case_saved_output_changed_raises(torch):
    """Changing an output that backward needs, through a view, trips the version counter."""
    y = leaf(torch, [1.0, 2.0]).exp()
    y[:1].add_(1)
    y.sum().backward()


def case_which_edits_break_backward(torch):
    """Each op saves its input, its output or neither, and only editing what it saved is an error."""
    out = {}
    for name in "exp tanh sigmoid sqrt relu sin log abs neg".split():
        for edited in ("input", "output"):
            h = leaf(torch, [0.5, 2.0]) + 0
            y = getattr(h, name)()
            (h if edited == "input" else y).add_(1)
            out[f"{name} {edited}"] = error_of(y.sum().backward)
    return out


def case_data_is_silent_detach_is_checked(torch):
    """Both aliases share memory, but only an edit through detach() is noticed by backward."""
    x = leaf(torch, [1.0, 2.0])
    y = x * x
    x.data.mul_(10)
    y.sum().backward()
    z = x * x
    x.detach().add_(1)
    return x, x.grad, error_of(z.sum().backward)


def case_manual_update_loop(torch):
    """Updates under no_grad keep the same leaf, and .grad is accumulated in place."""
    w = original = leaf(torch, [1.0, -2.0])
    (w * w).sum().backward()
    held = w.grad
    for _ in range(3):
        with torch.no_grad():
            w -= 0.1 * w.grad
        w.grad.zero_()
        (w * w).sum().backward()
    return w, w is original, w.is_leaf, held, held is w.grad


def case_chain_on_non_leaf(torch):
    """Augmented assignments on an intermediate are differentiated, for both operands."""

    def fn(x, k):
        y = x + 1
        y *= k
        y -= x
        y /= k + 3
        return y.relu_()

    return grads(torch, fn, [1.0, -4.0, 2.0], [2.0, 3.0, 1.5])


def case_write_through_view_reaches_base(torch):
    """An edit through one view changes the value and the history of its base and of older views."""
    x, k = leaf(torch, nested(2, 3)), leaf(torch, 3.0)
    base = x * 1
    column = base[:, 1]
    base[0].mul_(k)
    (base.sin().sum() + (column**2).sum()).backward()
    return base, column, x.grad, k.grad


def case_fill_a_plain_buffer(torch):
    """Assigning into a constant buffer makes it differentiable, and overwritten values get no gradient."""
    a, b = leaf(torch, [1.0, 2.0, 3.0]), leaf(torch, 5.0)
    buffer = torch.zeros(3, 3)
    early = buffer[1]
    buffer[:2] = a
    buffer[:, 0] = b * b
    probe(torch, buffer)
    return buffer, early, buffer.is_leaf, a.grad, b.grad


def case_which_results_share_memory(torch):
    """Views and no-op conversions alias their source, copies do not, and a 0-d element is a view."""
    fns = {
        "element": lambda x: x[1, 1],
        "step": lambda x: x[:, ::2],
        "t": lambda x: x.t(),
        "reshape": lambda x: x.reshape(6),
        "t reshape": lambda x: x.t().reshape(6),
        "list": lambda x: x[[0]],
        "contiguous": lambda x: x.contiguous(),
        "t contiguous": lambda x: x.t().contiguous(),
        "float": lambda x: x.float(),
        "double": lambda x: x.double(),
        "flip": lambda x: x.flip(0),
        "chunk": lambda x: x.chunk(2)[1],
        "clone": lambda x: x.clone(),
        "tensor": lambda x: torch.tensor(x.numpy()),
        "from_numpy": lambda x: torch.from_numpy(x.numpy()),
    }
    out = {}
    for name, fn in fns.items():
        out[name] = torch.ones(2, 3)
        fn(out[name]).zero_()
    return out


def case_refused_layouts(torch):
    """Impossible views, growing targets, expanded targets and numpy() on a graph tensor are errors."""
    return {
        "view": error_of(lambda: torch.ones(2, 3).t().view(6)),
        "grow": error_of(lambda: torch.ones(3).add_(torch.ones(2, 3))),
        "expanded": error_of(lambda: torch.ones(1).expand(3).add_(1)),
        "numpy": error_of(leaf(torch, [1.0]).numpy),
        "flag on non-leaf": error_of(lambda: (leaf(torch, [1.0]) * 2).requires_grad_(False)),
    }


def case_a_shape_changed_behind_the_graph(torch):
    """Under no_grad the old node stays, and takes only a gradient that broadcasting could explain."""

    def gradient(shape, change, create_graph):
        x = torch.ones(shape, requires_grad=True)
        y = x * 1
        with torch.no_grad():
            change(y)
        return torch.autograd.grad((y * y.detach()).sum(), x, create_graph=create_graph)

    changes = [lambda y: y.t_(), lambda y: y.transpose_(0, 1), lambda y: y.unsqueeze_(0), lambda y: y.unsqueeze_(1)]
    return [
        error_of(lambda: gradient(shape, change, create_graph))
        for shape in [(2, 2), (2, 3), (1, 3), (3, 1)]
        for change in [*changes, lambda y: y.squeeze_()]
        for create_graph in (False, True)
    ]


def case_accumulating_into_an_expanded_grad(torch):
    x = leaf(torch, [1.0, 2.0, 3.0])
    x.grad = torch.zeros(1).expand(3)
    return error_of((x * x).sum().backward), x.grad
