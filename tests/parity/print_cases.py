"""Printed text."""

from parity.inputs import INF, NAN, leaf


def case_float_formats(torch):
    """Floats print as whole, fixed or scientific by the range of their finite non-zero values."""
    data = [
        2.0,
        0.125,
        [1.0, -20.0],
        [0.5, -12.25],
        [1e-5, 1.0],
        [0.5, 600.0],
        [1e9, 1.0],
        [0.0, 0.0],
        [-0.0, 1.5],
        [NAN, 1.0, -INF],
        [NAN, 0.25],
    ]
    return [str(torch.tensor(d)) for d in data]


def case_layout(torch):
    """Rows align, long rows wrap at 80 columns, and more than 1000 elements are summarised."""
    tensors = [
        torch.arange(12).reshape(2, 2, 3) - 3,
        torch.arange(30) / 8,
        torch.arange(1001),
        torch.arange(1600.0).reshape(40, 40),
        torch.tensor([[True, False]]),
    ]
    return [str(t) for t in tensors]


def case_autograd_suffixes(torch):
    """requires_grad, grad_fn and Parameter show in the text; a 0-d tensor formats as a number."""
    x = leaf(torch, [1.0, 2.0])
    return (
        str(x),
        str(x * 2),
        repr(x.sum()),
        str(x.detach()),
        str(torch.nn.Parameter(torch.eye(2))),
        f"{x.mean():.3f}",
        f"{x.sum()}",
        f"{x}",
    )


def case_size_and_dtype(torch):
    """Size, dtype and empty tensors print as in PyTorch; only non-default dtypes are named."""
    x = torch.zeros(2, 3)
    values = [
        x.shape,
        x.shape[1:],
        x.sum().shape,
        x.dtype,
        torch.long,
        x.device,
        x[0].double(),
        x[0].int(),
        x[0].long(),
        x[:0],
        torch.tensor([]),
        torch.tensor([], dtype=torch.int64),
    ]
    return [str(v) for v in values]


def case_modules(torch):
    """A module prints its tree, its settings and its extra_repr."""
    nn = torch.nn

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.features = nn.Sequential(nn.Conv2d(1, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2))
            self.drop = nn.Dropout(0.25)
            self.head = nn.Linear(4, 2, bias=False)

        def extra_repr(self):
            return "classes=2"

    return str(Net())
