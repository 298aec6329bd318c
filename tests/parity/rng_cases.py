"""Seeded numbers."""

from parity.inputs import probe, wave


def case_uniform(torch):
    """rand gives the same float32 and float64 stream, across a refill of the generator's state."""
    torch.manual_seed(0)
    return torch.rand(5), torch.rand(2, 2, dtype=torch.float64), torch.empty(3).uniform_(-2, 5), torch.rand(700)[-4:]


def case_randn_below_16(torch):
    """Small normal draws come in pairs; the spare is kept for the next call and dropped by a reseed."""
    torch.manual_seed(42)
    out = [torch.randn(3), torch.rand(1), torch.randn(()), torch.randn(3, 5)]
    torch.manual_seed(42)
    return out, torch.randn(2, dtype=torch.float64)


def case_randn_from_16(torch):
    """From 16 elements normals are made in blocks, and a ragged tail is drawn again."""
    torch.manual_seed(42)
    return torch.randn(16), torch.randn(17), torch.randn(5, 8), torch.randn(20, dtype=torch.float64), torch.rand(2)


def case_discrete_draws(torch):
    """randint, randperm, bernoulli and both kinds of multinomial give the same outcomes."""
    torch.manual_seed(7)
    weights = torch.tensor([1.0, 0.0, 4.0, 2.0, 3.0])
    return (
        torch.randint(10, (6,)),
        torch.randint(-5, 5, (2, 2)),
        torch.randperm(9),
        torch.bernoulli(torch.linspace(0, 1, 12)),
        torch.multinomial(weights, 1),
        torch.multinomial(weights, 3),
        torch.multinomial(weights, 8, replacement=True),
    )


def case_dropout(torch):
    """Dropout draws the same mask, reuses it backward, and draws nothing in eval mode or at p=0."""
    torch.manual_seed(3)
    x = wave(torch, 4, 6).requires_grad_()
    out = probe(torch, torch.nn.Dropout(0.3)(x))
    torch.nn.functional.dropout(x, 0.5, training=False)
    torch.nn.functional.dropout(x, 0.0)
    return out, x.grad, torch.rand(2)


def case_layer_initialisation(torch):
    """Seeded layers and init functions start from the same weights."""
    nn = torch.nn
    torch.manual_seed(1337)
    layers = [nn.Linear(3, 4), nn.Conv2d(2, 2, 3), nn.Embedding(5, 4), nn.LSTM(2, 2)]
    return (
        [layer.state_dict() for layer in layers],
        nn.init.xavier_uniform_(torch.empty(2, 3)),
        nn.init.kaiming_normal_(torch.empty(4, 5)),
    )


def case_dataloader_and_generator(torch):
    """Every pass over a loader draws a seed, shuffled or not; a private Generator spares the global stream."""
    data = torch.utils.data
    dataset = data.TensorDataset(torch.arange(7), torch.arange(7) / 2)
    torch.manual_seed(5)
    shuffled = data.DataLoader(dataset, batch_size=3, shuffle=True)
    epochs = [list(shuffled), list(data.DataLoader(dataset, batch_size=4)), list(shuffled)]
    own = torch.Generator().manual_seed(11)
    private = list(data.DataLoader(dataset, batch_size=3, shuffle=True, drop_last=True, generator=own))
    return epochs, private, torch.rand(2, generator=own), torch.rand(2)
