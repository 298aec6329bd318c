"""What an engine must do beyond single operations. One-letter names are the catalog's operands.

In the tables of scripts, a blank line separates one script from the next.
"""

from reference.probing.conventions import EITHER, PROMPT, REFUSED

# What the other cases of a level are built from comes first, so that a fault in it is given the right name.
FIRST_SCALARS = {
    "making a tensor": "print(x)",
    "addition": "print(x + y)",
    "multiplication": "print(x * y)",
    "backward": "x.backward()\nprint(x.grad)",
}
FIRST_GRADIENTS = {
    "addition": "(x + y).backward()\nprint(x.grad)\nprint(y.grad)",
    "multiplication": "(x * y).backward()\nprint(x.grad)\nprint(y.grad)\n\n(x * 1.5).backward()\nprint(x.grad)",
    "the chain rule": "(x * y * z).backward()\nprint(x.grad)\nprint(y.grad)\nprint(z.grad)",
}
FIRST_TENSORS = {
    "making a tensor": "print(a)",
    "sum": "out = a.sum()\nprint(out)\nout.backward()\nprint(a.grad)",
    "multiplication": "out = a * b\nprint(out)\nout.sum().backward()\nprint(a.grad)",
}

SCALARS = {
    "a value used twice": """
        (x + x).backward()
        print(x.grad)

        (x * x).backward()
        print(x.grad)

        shared = x * y
        (shared * 2.0 + shared * 3.0).backward()
        print(x.grad)
    """,
    # An operation that writes `=` for `+=` is right until its input has a second use.
    **{
        f"{name} of a value used twice": f"({form} + {form}).backward()\nprint(x.grad)"
        for name, form in {
            "subtraction": "(x - y)",
            "division": "x / y",
            "power": "x ** 2",
            "negation": "(-x)",
            **{name: f"x.{name}()" for name in ("exp", "log", "tanh", "sigmoid", "relu")},
        }.items()
    },
    "the order of the backward pass": """
        first = x * y
        second = first * 2.0
        third = second * 3.0
        (first * third + second + (third + first)).backward()
        print(x.grad)
    """,
    "accumulating over two passes": "(x * 3.0).backward()\n(x * 4.0).backward()\nprint(x.grad)",
    "two passes through a shared result": f"""
        h = x + x
        (h * 3).backward()
        (h * 4).backward(){EITHER}one-pass
        print(x.grad)
    """,
    "a branch that is never used": """
        shared = x * y
        unused = shared * z
        (shared * 2.0).backward()
        print(x.grad)

        unused = x * y
        (x * 2.0).backward()
        print(x.grad)
        print(y.grad)
    """,
    "sigmoid of large numbers": """
        far = torch.tensor(-1000.0, requires_grad=True)
        out = far.sigmoid()
        print(out)
        out.backward()
        print(far.grad)

        far = torch.tensor(1000.0, requires_grad=True)
        out = far.sigmoid()
        print(out)
        out.backward()
        print(far.grad)
    """,
    "tanh of large numbers": """
        far = torch.tensor(1000.0, requires_grad=True)
        out = far.tanh()
        print(out)
        out.backward()
        print(far.grad)
    """,
    "gradients that share nothing": "(x + y).backward()\n(x * 4.0).backward()\nprint(y.grad)",
    "a constant tensor": "(x * torch.tensor(4.0) + torch.tensor(1.0)).backward()\nprint(x.grad)",
    "equal values in different tensors": """
        twin = torch.tensor(2.0, requires_grad=True)
        (x * 3.0 + twin * 3.0 + twin * 1.0).backward()
        print(x.grad)
    """,
    "small and large gradients": "(x * 1e-12 * 1e12 + y * 1e12 * 1e-12).backward()\nprint(x.grad)\nprint(y.grad)",
    "item": "print((x * z).item())",
    "a least-squares loss": """
        loss = sum((x * point + y - target) ** 2 for point, target in [(1.0, 2.0), (-2.0, 0.5), (0.5, 7.0)]) / 3
        loss.backward()
        print(x.grad)
        print(y.grad)
    """,
    "a long chain": """
        out = x
        for _ in range(5000):
            out = out + 1.0
        out.backward()
        print(x.grad)
    """,
    "stacked diamonds": f"""
        out = x
        for _ in range(40):
            out = out * 0.5 + out * 0.5
        out.backward(){PROMPT}
        print(x.grad)
    """,
}

RESULTS = {
    "shape": "a.shape; a.ndim; a.size(1); t.numel(); len(a); bool(o)",
    "the shape of a scalar": "x.shape; a.sum().shape",
    "factories": "torch.zeros(2, 3); torch.zeros((2, 3)); torch.ones(2); torch.full((2,), 1.5); "
    "torch.eye(2); torch.zeros_like(a); "
    "torch.ones_like(a); torch.arange(4); torch.arange(0.0, 1.0, 0.25); torch.linspace(0, 1, 5)",
    "default dtype": "x.dtype; v.dtype; i.dtype; torch.zeros(2).dtype; (v > 0).dtype",
    "type promotion": "(v * 2.5).dtype; (i * 2.5).dtype; (i + 1).dtype; i / 4; (v + v.double()).dtype; "
    "(v * x.double()).dtype; (a * j).dtype; (v > 0).sum(); v.long(); i.float(); (i - 3) // 2",
    "infinity and NaN": "1 / k; k.log(); k.sqrt(); (a * 4000).exp()",
    "empty tensors": "a[:0].sum(); a[:0].shape",
}

# The convention under which any other answer in a row of RESULTS or ALIASES is right.
MARKS = {
    "the shape of a scalar": f"{EITHER}scalars",
    "infinity and NaN": f"{EITHER}non-finite",
    "a copy in another layout": f"{EITHER}copies",
}

TENSORS = {
    "a value used twice": "(v * v + v).sum().backward()\nprint(v.grad)",
    **{
        f"{name} of a value used twice": f"({form} + {form}).sum().backward()\nprint(a.grad)"
        for name, form in {
            "sum": "a.sum()",
            "mean": "a.mean()",
            "matmul": "a @ m",
            "indexing": "a[0]",
            "reshape": "a.reshape(3, 2)",
            "transpose": "a.T",
        }.items()
    },
    "accumulating over two passes": "v.sum().backward()\n(v * w).sum().backward()\nprint(v.grad)",
    "gradients that share nothing": "(v + w).sum().backward()\n(v * 4.0).sum().backward()\nprint(w.grad)",
    "backward with a gradient": "(v * w).backward(torch.tensor([1.0, -2.0, 0.5]))\nprint(v.grad)",
    "requires_grad": f"""
        print((x * 2.0).requires_grad)
        print((torch.tensor(1.0) * 2.0).requires_grad)
        print((torch.tensor(1.0) * x).requires_grad)

        constant = torch.tensor([1.0, 2.0, 3.0])
        print(constant.is_leaf)
        print(v.grad)
        product = v * constant
        print(product.is_leaf)
        product.sum().backward()
        print(constant.grad){EITHER}tracking
        print(product.grad){EITHER}tracking
    """,
    "detach": "print(x.detach().requires_grad)\nprint(x.requires_grad)",
    "no_grad": """
        with torch.no_grad():
            frozen = x * y
        (frozen * x).backward()
        print(x.grad)
        print(frozen.requires_grad)

        with torch.no_grad():
            with torch.no_grad():
                pass
            frozen = x * y
        print(frozen.requires_grad)

        try:
            with torch.no_grad():
                raise KeyError
        except KeyError:
            pass
        print((x * y).requires_grad)
    """,
    "the dtype of a gradient": "(v.double() * 2.0).sum().backward()\nprint(v.grad.dtype)",
    "double precision": """
        precise = torch.tensor([0.1, 1.7], dtype=torch.float64, requires_grad=True)
        out = (precise * 0.3 + 1e4).sum() - 2e4
        print(out)
        (out * out).backward()
        print(precise.grad)
    """,
    "misuse": f"""
        (v * 2.0).backward(){REFUSED}

        (torch.tensor(1.0) * 2.0).backward(){REFUSED}

        a + m{REFUSED}

        a @ b{REFUSED}

        a[2]{REFUSED}
    """,
}

HIGHER_ORDERS = {
    "autograd.grad": """
        slopes = torch.autograd.grad(x * y, [x, y])
        print(slopes[0])
        print(slopes[1])
        (x * 1.0).backward()
        print(x.grad)

        print(torch.autograd.grad(v * w, [v], torch.tensor([1.0, -2.0, 0.5]))[0])

        middle = x * y
        print(torch.autograd.grad(middle * 4.0, [middle])[0])
    """,
    "retain_graph": f"""
        out = x * y * 2.0
        out.backward(retain_graph=True)
        out.backward()
        print(x.grad)

        out = x * y
        out.backward(retain_graph=False)
        out.backward(){REFUSED}
    """,
    "create_graph": """
        slope = torch.autograd.grad(x * x * x, [x], create_graph=True)[0]
        print(torch.autograd.grad(slope, [x])[0])

        (x * x * y).backward(create_graph=True)
        x.grad.backward()
        print(y.grad)

        slope = x ** 5
        for _ in range(3):
            slope = torch.autograd.grad(slope, [x], create_graph=True)[0]
        print(slope)
    """,
    "retain_grad": "middle = x * y\nmiddle.retain_grad()\n(middle * 4.0).backward()\nprint(middle.grad)",
    "hooks": "middle = x * y\nmiddle.register_hook(lambda grad: grad * 2.0)\n(middle * 4.0).backward()\nprint(x.grad)",
    "a custom Function": """
        class Triple(torch.autograd.Function):
            forward = staticmethod(lambda ctx, value: value * 3.0)
            backward = staticmethod(lambda ctx, grad: grad * 5.0)
        (Triple.apply(x) * y).backward()
        print(x.grad)
    """,
    "jacobian and hessian": """
        print(torch.autograd.functional.jacobian(lambda point: point * point.sum(), v))

        print(torch.autograd.functional.hessian(lambda point: (point ** 3).sum(), v))
    """,
}

ALIASES = {
    "a view shares memory": "a.view(3, 2); a.reshape(-1); a.flatten(); a.T; a.t(); a.transpose(0, 1); a.permute(1, 0); "
    "a[0]; a[:, 1:]; a.unsqueeze(0); a[None].squeeze(); a.expand(2, 2, 3); a.chunk(2)[0]; a.detach(); a.contiguous()",
    "a copy shares nothing": "a.clone(); a[[0, 1]]; a + 0; a * 1",
    "a copy in another layout": "a.T.contiguous(); a.T.reshape(-1)",
}
VIEWS = {"gradients through a written view": "out[0]; out[:, 1:]; out.view(-1); out.T; out.T[1]"}

WRITES = {
    "a step under no_grad": """
        weight = x
        with torch.no_grad():
            weight -= 0.5
        (x * y).backward()
        print(x)
        print(x.grad)
    """,
    "zeroing a gradient": "(x * y).backward()\nx.grad.zero_()\n(x * 4.0).backward()\nprint(x.grad)",
    "overwriting a saved value": f"""
        saved = v * 1.0
        out = (saved * w).sum()
        saved.add_(1.0)
        out.backward()
        print(w.grad)

        saved = v.exp()
        saved.mul_(2.0)
        saved.sum().backward(){REFUSED}

        saved = v * 1.0
        out = (saved * w).sum()
        saved[:2].zero_()
        out.backward()
        print(w.grad)
    """,
    "overwriting a value that is not saved": """
        unsaved = v * 1.0
        out = (unsaved + w).sum()
        unsaved.mul_(2.0)
        out.backward()
        print(v.grad)
    """,
    "misuse": f"x.add_(1.0){REFUSED}\n\na.T.view(-1){REFUSED}\n\n(v * 1.0).add_(a){REFUSED}",
}

# A layer, then a call of it.
LAYERS = {
    "Linear": "nn.Linear(3, 2) | layer(a); nn.Linear(3, 4, bias=False) | layer(t)",
    "activation layers": "nn.ReLU() | layer(k); nn.Tanh() | layer(a); nn.Sigmoid() | layer(a); nn.GELU() | layer(a); "
    "nn.LeakyReLU(0.2) | layer(a); nn.Softmax(dim=1) | layer(a); nn.Flatten() | layer(t)",
    "Sequential": "nn.Sequential(nn.ReLU(), nn.Sigmoid()) | layer(a)",
    "loss layers": "nn.MSELoss() | layer(a, b); nn.L1Loss() | layer(a, b); nn.CrossEntropyLoss() | layer(a, i); "
    "nn.NLLLoss() | layer(a, i); nn.BCELoss() | layer(q, q.detach() * 0.5); "
    "nn.BCEWithLogitsLoss() | layer(a, q.detach())",
    "Embedding": "nn.Embedding(3, 2) | layer(j); nn.Embedding(3, 2, padding_idx=0) | layer(j)",
    "LayerNorm": "nn.LayerNorm(3) | layer(a); nn.LayerNorm(3) | layer(a * 0.01)",
    "BatchNorm": "nn.BatchNorm1d(2) | layer(m); nn.BatchNorm1d(2) | layer.eval()(m); nn.BatchNorm2d(2) | layer(g)",
    "convolution": "nn.Conv2d(2, 1, 2) | layer(g); nn.Conv2d(2, 2, 3, stride=2, padding=1) | layer(g); "
    "nn.Conv1d(2, 1, 2) | layer(t)",
    "pooling": "nn.MaxPool2d(2) | layer(g); nn.AvgPool2d(2) | layer(g)",
    "recurrent layers": "nn.RNN(3, 2) | layer(t)[0]; nn.GRU(3, 1) | layer(t)[0]; nn.LSTM(3, 1) | layer(t)[0]",
}

TRAINING = {
    "zero_grad": """
        optimizer = torch.optim.SGD([x, y], lr=0.1)
        (x * y).backward()
        optimizer.zero_grad()
        (x * y).backward()
        print(x.grad)
        print(y.grad)

        layer = nn.Linear(3, 1)
        print(layer.bias.shape)
        layer(a).sum().backward()
        layer.zero_grad()
        layer(a).sum().backward()
        print(layer.bias.grad)
    """,
    "parameters": """
        model = nn.Sequential(nn.Linear(3, 2), nn.ReLU(), nn.Linear(2, 1))
        print(len(list(model.parameters())))

        layer = nn.Linear(3, 3)
        print(len(list(nn.Sequential(layer, layer).parameters())))

        class Model(nn.Module):
            def __init__(self):
                super().__init__()
                self.scale = nn.Parameter(torch.tensor(2.0))
                self.constant = torch.tensor(3.0)
        print(len(list(Model().parameters())))
    """,
    "state_dict": f"""
        print(list(nn.Sequential(nn.Linear(3, 2), nn.ReLU(), nn.Linear(2, 1)).state_dict())){EITHER}defaults

        source, target = nn.Linear(3, 2), nn.Linear(3, 2)
        target.load_state_dict(source.state_dict())
        print(target(a) - source(a))
    """,
    "dropout": """
        print(nn.Dropout(0.25)(torch.ones(200)).max())

        print(round(nn.Dropout(0.25)(torch.ones(20000)).mean().item(), 1))

        model = nn.Sequential(nn.Dropout(0.5))
        model.eval()
        print(model(a))
    """,
    "running statistics": """
        layer = nn.BatchNorm1d(2)
        print(layer.running_mean.shape)
        layer(m)
        print(layer.running_mean)
        print(layer.running_var)
    """,
    "manual_seed": "torch.manual_seed(1)\nfirst = torch.randn(3)\ntorch.manual_seed(1)\nprint(torch.randn(3) - first)",
    "gradient clipping": """
        (v * w).sum().backward()
        nn.utils.clip_grad_norm_([v, w], 1.0)
        print(v.grad)
        nn.utils.clip_grad_norm_([v, w], 5.0)
        print(w.grad)
    """,
    "a parameter without a gradient": """
        optimizer = torch.optim.SGD([x, y], lr=0.1)
        (x * 3.0).backward()
        optimizer.step()
        print(x)
        print(y)
    """,
}

OPTIMIZERS = {
    "SGD": "SGD(lr=0.1); SGD(lr=0.1, momentum=0.9); SGD(lr=0.1, momentum=0.9, nesterov=True); "
    "SGD(lr=0.1, momentum=0.9, dampening=0.5); SGD(lr=0.1, weight_decay=0.5)",
    "Adam": "Adam(lr=0.3); Adam(lr=0.3, betas=(0.5, 0.75)); Adam(lr=0.3, eps=0.5); "
    "Adam(lr=0.3, eps=0.5, weight_decay=0.5)",
    "AdamW": "AdamW(lr=0.3); AdamW(lr=0.3, weight_decay=0.5)",
    "RMSprop": "RMSprop(lr=0.02); RMSprop(lr=0.02, momentum=0.5)",
    "Adagrad": "Adagrad(lr=0.3)",
}
SCHEDULERS = {
    "learning-rate schedules": "StepLR(optimizer, 2, 0.5); ExponentialLR(optimizer, 0.5); "
    "CosineAnnealingLR(optimizer, 4)"
}
