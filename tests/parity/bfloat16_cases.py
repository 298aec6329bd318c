"""bfloat16, `autocast` and `GradScaler`."""

import copy
import io
import pickle

import numpy as np

from parity.inputs import INF, NAN, error_of, noise, wave


def case_printing_and_limits(torch):
    values = [1.5, -3.14159, 1e-3], [1e30, 2.0], [1.0, NAN, -INF], 0.1, []
    texts = [repr(torch.tensor(each, dtype=torch.bfloat16)) for each in values]
    x = torch.BFloat16Tensor([0.1])
    return texts, repr(torch.finfo(torch.bfloat16)), x.item(), x.tolist(), f"{x[0]:.3f}", x.type(), x.is_signed()


def case_promotion(torch):
    x = torch.ones(2, dtype=torch.bfloat16)
    kinds = torch.bool, torch.uint8, torch.int64, torch.uint16, torch.float16, torch.float32, torch.float64
    others = [torch.ones(shape, dtype=kind) for kind in kinds for shape in ((), (2,))]
    return [(x * other, other + x[0], torch.cat([x, other.view(-1)]), torch.where(x > 0, x, other)) for other in others]


def case_results_stay_narrow_at_any_size(torch):
    F = torch.nn.functional
    calls = [torch.relu, F.relu6, F.gelu, F.hardswish, torch.special.entr, torch.corrcoef, lambda x: x.clamp(0, 0.5)]
    calls += [lambda x: x.clone().clamp_(min=0.5), lambda x: x @ x.T, lambda x: F.bilinear(x.T, x.T, x[:, :2][None])]
    return [call(noise(torch, 2, size, low=0, high=1).bfloat16()) for call in calls for size in (3, 20_000)]


def case_seeded_draws(torch):
    new = lambda size: torch.empty(size, dtype=torch.bfloat16)  # noqa: E731
    draws = torch.rand_like, torch.randn_like, torch.Tensor.random_, torch.Tensor.exponential_, torch.Tensor.bernoulli_
    draws += lambda x: x.uniform_(-0.3, 2), lambda x: x.normal_(1, 0.02), lambda x: torch.dropout(x.fill_(1), 0.3, True)
    return [draw(new(size)).tolist() for draw in draws for size in (5, 16, 1003)], torch.rand(1)


def case_what_is_refused(torch):
    x = torch.ones(2, 2, dtype=torch.bfloat16)
    calls = x.numpy, lambda: np.asarray(x), x.inverse, lambda: x @ x.float(), lambda: x.fill_(1e39), lambda: x & x
    return [error_of(call) for call in calls]


def case_copies(torch):
    x = wave(torch, 3, 4).bfloat16().T[1:]
    file = io.BytesIO()
    torch.save(x, file)
    copies = copy.deepcopy(x), pickle.loads(pickle.dumps(x)), torch.load(io.BytesIO(file.getvalue())), torch.tensor(x)
    return copies, x.view(torch.int16), torch.tensor([x[0, 0], x[0, 1]]), pickle.loads(pickle.dumps(x[0, 0]))


def case_batches_from_a_worker(torch):
    rows = list(wave(torch, 4, 3).bfloat16())
    return list(torch.utils.data.DataLoader(rows, batch_size=2, num_workers=1))


def case_wide_unsigned_types_convert(torch):
    x = torch.tensor([0, 200, 65_535])
    wide = [x.to(kind) for kind in (torch.uint16, torch.uint32, torch.uint64)]
    return [(repr(each), each.bfloat16(), each.double(), torch.from_numpy(each.numpy()).long()) for each in wide]


def network(torch):
    nn = torch.nn
    layers = nn.Conv1d(2, 4, 3), nn.BatchNorm1d(4), nn.ReLU(), nn.Flatten(), nn.LayerNorm(12), nn.Linear(12, 3)
    return nn.Sequential(*layers), wave(torch, 6, 2, 5), torch.arange(6) % 3


def case_optimizers(torch):
    results = []
    for name in "SGD Adam AdamW RMSprop Adagrad Adafactor".split():
        weight = wave(torch, 3, 4).bfloat16().requires_grad_()
        optimizer = getattr(torch.optim, name)([weight], lr=0.05)
        (weight**2).sum().backward()
        torch.nn.utils.clip_grad_norm_([weight], 1.0)
        optimizer.step()
        results += [weight, optimizer.state_dict()["state"]]
    return results


def case_autocast_types(torch):
    F, x, kinds = torch.nn.functional, wave(torch, 3, 3), []
    calls = [torch.mm, F.linear, F.mse_loss, torch.add, torch.cdist, lambda a, b: torch.einsum("ij,jk", a, b)]
    calls += [lambda a, b: torch.stack([a, b]), lambda a, b: a.softmax(0), lambda a, b: torch.linalg.svd(a).S]
    calls += [lambda a, b, mode=mode: F.pad(a, (1, 1), mode) for mode in ("constant", "reflect", "circular")]
    calls += [lambda a, b: torch.nn.GRU(3, 2)(a)[0], lambda a, b: b.clone().addmm_(b, b), lambda a, b: a.prod()]
    for narrow in (torch.bfloat16, torch.float16):
        with torch.autocast("cpu", narrow):
            kinds += [str(call(a, x).dtype) for call in calls for a in (x, x.to(narrow))]
            kinds += [str((x.double() @ x.double()).dtype), str(torch.get_autocast_dtype("cpu"))]
            with torch.autocast("cpu", enabled=False):
                kinds += [str((x @ x).dtype), torch.is_autocast_enabled("cpu")]
            kinds += [torch.is_autocast_enabled("cpu"), torch.is_autocast_enabled()]
    return kinds, x @ x


def case_autocast_over_vmap(torch):
    with torch.autocast("cpu"):
        return torch.func.vmap(lambda x: x @ x.T)(wave(torch, 2, 3, 3))


def case_autocast_casts_a_weight_once(torch):
    weight, x = wave(torch, 3, 3).requires_grad_(), wave(torch, 2, 3)
    with torch.autocast("cpu"):
        with torch.no_grad():
            first = x @ weight
        result = x @ weight @ weight
    result.sum().backward()
    return first, result, weight.grad.bfloat16(), str(weight.grad.dtype)


def case_autocast_holds_when_a_checkpoint_runs_again(torch):
    from importlib import import_module

    checkpoint, grads = import_module(f"{torch.__name__}.utils.checkpoint").checkpoint, []
    for reentrant in (False, True):
        x = wave(torch, 3, 3).requires_grad_()
        with torch.autocast("cpu"):
            result = checkpoint(lambda x: (x @ x).sin(), x, use_reentrant=reentrant)
        result.sum().backward()
        grads.append(x.grad.bfloat16())
    return grads


def case_autocast_in_a_function(torch):
    seen = []

    class Square(torch.autograd.Function):
        @staticmethod
        @torch.amp.custom_fwd(device_type="cpu", cast_inputs=torch.float32)
        def forward(ctx, x):
            return x @ x

        @staticmethod
        @torch.amp.custom_bwd(device_type="cpu")
        def backward(ctx, grad):
            seen.append(torch.is_autocast_enabled("cpu"))
            return grad

    with torch.autocast("cpu"):
        result = Square.apply(wave(torch, 2, 2).bfloat16().requires_grad_())
        result.sum().backward()
    return result.detach(), seen


def case_scaler_skips_backs_off_and_grows(torch):
    (model, x, labels), states = network(torch), []
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    scaler = torch.amp.GradScaler("cpu", init_scale=2.0**26, backoff_factor=2.0**-8, growth_interval=2)
    for _ in range(5):
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.float16):
            loss = torch.nn.functional.cross_entropy(model(x), labels)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        twice = error_of(lambda: scaler.step(optimizer))
        scaler.update()
        states.append((scaler.state_dict(), loss.detach().bfloat16(), twice))
    return states
