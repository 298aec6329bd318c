"""Memory formats in whole programs, numbers that fill small types, and what image layers save."""

import numpy as np

from parity.inputs import INF, error_of, probe, wave


def case_after_a_convolution(torch):
    y = torch.nn.Conv2d(3, 4, 3)(torch.rand(2, 8, 8, 3).permute(0, 3, 1, 2))
    return y.stride(), torch.nn.functional.dropout(y).sum(), y.is_contiguous(memory_format=torch.channels_last)


def case_training_with_channels_last(torch):
    nn = torch.nn
    net = nn.Sequential(
        *(nn.Conv2d(3, 4, 3, bias=False), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Dropout()),
        *(nn.ConvTranspose2d(4, 4, 2, bias=False), nn.GroupNorm(2, 4), nn.Dropout(), nn.Flatten(), nn.Linear(64, 2)),
    ).to(torch.float64, memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(net.parameters(), 0.01, momentum=0.9)
    for _ in range(2):
        optimizer.zero_grad()
        loss = net(torch.rand(2, 3, 8, 8).double()).square().mean()
        loss.backward()
        optimizer.step()
    return loss, [(each.detach(), each.stride(), each.grad.stride()) for each in net.parameters()]


def case_second_gradients_with_channels_last(torch):
    F = torch.nn.functional
    x, w = (wave(torch, *shape).double().movedim(-1, 1).requires_grad_() for shape in [(2, 5, 5, 2), (4, 2, 2, 2)])
    y = F.batch_norm(F.conv2d(x, w), None, None, training=True)
    y = F.interpolate(F.pixel_shuffle(F.max_pool2d(F.avg_pool2d(y, 2, 1), 2, 1), 2), 5, mode="bilinear")
    firsts = torch.autograd.grad(y.sin().sum(), (x, w), create_graph=True)
    return [each.stride() for each in firsts], torch.autograd.grad(sum(each.square().sum() for each in firsts), (x, w))


def case_formats_that_do_not_fit(torch):
    calls = [
        lambda: torch.nn.Conv3d(2, 2, 2).to(memory_format=torch.channels_last),
        lambda: torch.ones(2, 2, 2).contiguous(memory_format=torch.channels_last),
        lambda: torch.ones(2, 2).is_contiguous(memory_format="channels_last"),
        lambda: torch.ones(2, 2).clone(memory_format=1.5),
        lambda: torch.tensor(1).stride(0),
    ]
    return [error_of(call) for call in calls]


def case_strides_of_dims_of_size_one(torch):
    row = torch.ones(1, 3)
    views = (
        row.T,
        row.unsqueeze(1),
        row.T.unsqueeze(-1),
        torch.ones(2, 1, 3).permute(2, 1, 0).squeeze(),
        torch.ones(2, 0, 3),
    )
    return [each.stride() for each in views]


def case_power_pooling_with_infinite_norms(torch):
    x = wave(torch, 1, 2, 5, 4).requires_grad_()
    return [probe(torch, torch.nn.functional.lp_pool2d(x, p, 2, ceil_mode=True)) for p in (INF, -INF)], x.grad


def case_global_average_stays_channels_last(torch):
    F, x = torch.nn.functional, wave(torch, 2, 3, 3, 4).movedim(-1, 1).requires_grad_()
    mean = F.adaptive_avg_pool2d(x, 1)
    return probe(torch, mean), mean.stride(), F.interpolate(mean, 2).stride(), x.grad


def case_averages_of_equal_whole_numbers_are_exact(torch):
    F, image = torch.nn.functional, torch.full((1, 1, 44, 44), 255.0)
    pooled = [pool(image, size) for pool in (F.avg_pool2d, F.adaptive_avg_pool2d) for size in range(2, 45)]
    return [bool((each == 255).all()) for each in pooled]


def case_view_as_a_type_by_keyword(torch):
    return torch.ones(2).view(dtype=torch.int32)


# A derivative reads what its saved tensors hold by then.


def case_backward_reads_data_that_was_swapped(torch):
    conv, x = torch.nn.Conv2d(1, 2, 2), torch.ones(1, 1, 3, 3, requires_grad=True)
    real, conv.weight.data = conv.weight.data.clone(), conv.weight.data.sign()  # binarised weights
    y = conv(x)
    conv.weight.data = real
    y.sum().backward()
    return x.grad


def case_layers_see_writes_through_data(torch):
    nn, results = torch.nn, []
    layers = [nn.Conv2d(2, 2, 2), nn.ConvTranspose2d(2, 2, 2), nn.BatchNorm2d(2), nn.BatchNorm2d(2).eval()]
    layers += [nn.LayerNorm(3), nn.GroupNorm(1, 2), nn.InstanceNorm2d(2, affine=True)]
    for layer in layers:
        for change in lambda each: each.data.mul_(1.5), lambda each: setattr(each, "data", each.data + 0.5):
            x = wave(torch, 2, 2, 3, 3).requires_grad_()
            y = layer(x)
            for each in x, layer.weight, *[each for each in layer.buffers() if each.ndim]:
                change(each)
            probe(torch, y)
            results += [x.grad, layer.weight.grad.clone()]
    return results


def case_running_statistics_written_before_backward_raises(torch):
    norm = torch.nn.BatchNorm1d(2).eval()
    y = norm(wave(torch, 3, 2))
    norm.running_var.mul_(2)
    y.sum().backward()


# Numbers and small types


def case_numbers_from_mixed_and_unsigned_arrays(torch):
    return torch.tensor([np.ones(2, "f4"), np.ones(2, "i8")]), torch.from_numpy(np.array([1, 40_000], "u2")).float()


def case_numbers_that_fill_unsigned_types(torch):
    results = []
    for kind in torch.uint8, torch.uint16, torch.uint32:
        for value in -19, -19.0, -0.5, 1.5, 255.5, 300, 70_000:
            fills = [
                lambda: torch.nn.functional.pad(torch.ones(1, dtype=kind), (0, 1), value=value),
                lambda: torch.ones(1, dtype=kind).fill_(value),
                lambda: torch.full((1,), value, dtype=kind),
                lambda: torch.full_like(torch.ones(1, dtype=kind), value),
                lambda: torch.tensor([value], dtype=kind),
            ]
            results += [fill().tolist() if error_of(fill) == "ok" else error_of(fill) for fill in fills]
    return results


def case_wide_unsigned_types(torch):
    results = [repr(torch.tensor([2**63 + 1], dtype=torch.uint64))]
    for kind in "u2", "u4", "u8":
        x = torch.from_numpy(np.array([[1, 40_000], [3, 2]], kind))
        results += [repr(each) for each in (x, x.long(), x / 2, x + 0.5, x == 3, x.sum(0), x.T[0], torch.cat([x, x]))]
        results += [error_of(lambda: x * other) for other in (x.long(), x.byte(), x.bool())]
    return results


def case_random_ops_fill_out_in_its_own_order(torch):
    def turned(dtype=None):
        return torch.zeros(4, 5, dtype=dtype).t()

    torch.manual_seed(0)
    half, ones = torch.full((5, 4), 0.5), torch.ones(5, 4)
    drawn = [
        torch.rand(5, 4, out=turned()),
        torch.randn(size=(5, 4), out=turned()),
        torch.bernoulli(half, out=turned()),
    ]
    drawn += [torch.randint(9, (5, 4), out=turned(torch.long)), torch.randint(2, 9, (5, 4), out=turned(torch.long))]
    normals = (1.0, 2.0, (5, 4)), (half, 2.0), (1.0, half), (ones, half)
    return drawn, [torch.normal(*given, out=turned()) for given in normals], torch.rand(1)
