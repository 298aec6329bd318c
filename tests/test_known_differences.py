"""Each known difference that PyTorch's samples do not reach, shown by a program and both engines' answers."""

import numpy as np
import pytest
import torch as pytorch

import minigrad
from minigrad.known_differences import DIFFERENCES
from reference.core.graph import read_graph


def leaf(torch, value=2.0):
    return torch.tensor(value, requires_grad=True)


def refused(call):
    try:
        call()
    except (RuntimeError, TypeError, ValueError, NotImplementedError):
        return True
    return False


def gradient_graph(torch):
    x = leaf(torch, [1.0, 2.0])
    return torch.autograd.grad(x.mean() ** 2, x, create_graph=True)[0].grad_fn.name()


def interpolation_gradient_is_true(torch):
    x = torch.ones(1, 1, 3, dtype=torch.float64, requires_grad=True)
    resize = torch.nn.functional.interpolate
    return torch.autograd.gradcheck(lambda x: resize(x, scale_factor=1.1), x, raise_exception=False)


def eigenvector_signs(torch):
    matrices = torch.tensor(np.random.default_rng(0).normal(size=(20, 4, 4)))
    return torch.linalg.svd(matrices).U.sign().tolist(), torch.linalg.eigh(matrices).eigenvectors.sign().tolist()


def einsum_graph(torch):
    operands = [torch.ones(shape, requires_grad=True) for shape in [(1, 2), (1, 2), (2,)]]
    return [node.name for node in read_graph(torch.einsum("da,bc,a->dc", *operands))]


def last_digits(torch):
    return torch.tensor(np.random.default_rng(0).normal(size=(20, 1000)), dtype=torch.float32).sum(1).tolist()


def normals(torch):
    torch.manual_seed(0)
    return torch.randn(10_000).tolist()


def hook_on_unused_result(torch):
    seen = []
    used, unused = (leaf(torch, [1.0, 2.0]) * 1).unbind()
    unused.register_hook(lambda grad: seen.append(grad))
    used.backward()
    return len(seen)


def harmless_calls_refused(torch):
    return refused(lambda: np.sum(torch.ones(2))), refused(lambda: torch.tensor(np.ones(2)[::-1]))


def stride_of_a_single_entry(torch):
    return torch.ones(3, 1, 2, 3).permute(3, 1, 2, 0).exp().stride()


def write_to_an_orphaned_view(torch):
    x = leaf(torch, [1.0, 2.0])
    base = x * 1
    view = base[:1]
    base.data = torch.ones(2)
    view.mul_(3)
    base.sum().backward()
    return x.grad.tolist()


def resized_column_is_flat(torch):
    image = torch.arange(32.0).view(1, 1, 8, 4)
    return len(torch.nn.functional.interpolate(image, (4, 1), mode="bilinear", antialias=True).unique()) == 1


def norm_gradient_ignores_layout(torch):
    pixels, seed = (torch.arange(60.0).mul(k).sin().view(4, 5, 3).permute(2, 0, 1).unsqueeze(0) for k in (1, 2))
    found = []
    for x, grad in (pixels, seed), (pixels.contiguous(), seed), (pixels, seed.contiguous()):
        y = torch.nn.functional.batch_norm(x.requires_grad_(), None, None, training=True)
        found += torch.autograd.grad(y, x, grad)
    return all(torch.allclose(found[0], each, atol=1e-4) for each in found)


def scattered_rows(torch):
    index = torch.tensor([[0], [2]]).expand(2, 16)
    return torch.zeros(3, 32).scatter_add(0, index, torch.ones(2, 16)).sum(1).tolist()


def half_step_is_finite(torch):
    w = torch.ones(1).half().requires_grad_()
    w.grad = torch.zeros(1).half()
    torch.optim.Adam([w]).step()
    return w.isfinite().item()


def lazy_layer_after_loading(torch):
    layer = torch.nn.LazyConv1d(2, 1)
    layer.load_state_dict(torch.nn.Conv1d(3, 2, 1).state_dict())
    layer(torch.ones(1, 3, 1))
    return layer.in_channels


def gamma_gradient_is_exact(torch):
    """A small move of the shape, and of the draws by their gradients, must leave their quantiles where they were."""
    torch.manual_seed(0)
    shape = torch.full((20,), 2.0, dtype=torch.float64, requires_grad=True)
    draws = torch.distributions.Gamma(shape, 1.0).rsample()
    (slopes,) = torch.autograd.grad(draws.sum(), shape)
    a, x, slopes = (pytorch.tensor(each.tolist(), dtype=pytorch.float64) for each in (shape, draws, slopes))
    above, below = (pytorch.special.gammainc(a + step, x + step * slopes) for step in (1e-4, -1e-4))
    return (above - below).abs().max().item() < 1e-12


def long_attention_is_one_node(torch):
    x = torch.ones(1, 1500, 2, requires_grad=True)
    result = torch.nn.functional.scaled_dot_product_attention(x, x, x)
    return "Attention" in result.grad_fn.next_functions[0][0].name()


def attention_kernels_agree(torch):
    def gradient(backend, kind, mask):
        torch.manual_seed(0)
        x = torch.rand(1, 1, 20, 2, dtype=kind, requires_grad=True)
        with torch.nn.attention.sdpa_kernel(getattr(torch.nn.attention.SDPBackend, backend)):
            result = torch.nn.functional.scaled_dot_product_attention(x, x, x, mask)
        return torch.autograd.grad(result.square().sum(), x)[0]

    cases = (torch.float32, torch.full((20, 20), -1e9)), (torch.float64, torch.ones(20, 20).tril() * 3)
    return [torch.allclose(gradient("FLASH_ATTENTION", *case), gradient("MATH", *case), 1e-3) for case in cases]


def attention_keeps_a_nan(torch):
    query, other = torch.full((1, 1, 2, 4), torch.nan), torch.ones(1, 1, 2, 4)
    return torch.nn.functional.scaled_dot_product_attention(query, other, other).isnan().all().item()


def strides_of_a_sums_gradient(torch):
    x = torch.ones(2, 3, requires_grad=True)
    return torch.autograd.grad(x.sum(), x)[0].stride()


def muon_step(torch):
    torch.manual_seed(0)
    weight = torch.zeros(128, 300, requires_grad=True)
    weight.grad = torch.rand(128, 300) - 0.5
    torch.optim.Muon([weight]).step()
    return weight.flatten().tolist()


def test_muon_differs_only_by_roundings_in_bfloat16():
    theirs, ours = (pytorch.tensor(muon_step(torch)) for torch in (pytorch, minigrad))
    assert (theirs - ours).abs().max() < 0.02 * theirs.abs().max()


VARIES = object()  # with the processor and the libraries; the two answers must only differ

# How the entry begins: (program, PyTorch's answer, minigrad's)
CASES = {
    "Under `create_graph": (gradient_graph, "DivBackward1", "ExpandBackward0"),
    "`Muon`": (muon_step, VARIES, VARIES),
    "The gradient of an `rsample`": (gamma_gradient_is_exact, False, True),
    "Where a `scale_factor`": (interpolation_gradient_is_true, False, True),
    "The sign of each": (eigenvector_signs, VARIES, VARIES),
    "`einsum`": (einsum_graph, VARIES, VARIES),
    "`randn`": (normals, VARIES, VARIES),
    "Sums and products": (last_digits, VARIES, VARIES),
    "A hook on a result": (hook_on_unused_result, 1, 0),
    "With an index": (scattered_rows, [16, 16, 0], [16, 0, 16]),
    "Some harmless": (harmless_calls_refused, (True, True), (False, False)),
    "In the result of an op": (stride_of_a_single_entry, (1, 6, 3, 6), (1, 3, 3, 6)),
    "After `base.data": (write_to_an_orphaned_view, [3, 1], [1, 1]),
    "Antialiased": (resized_column_is_flat, True, False),
    "For a batch of one": (norm_gradient_ignores_layout, False, True),
    "In float16": (half_step_is_finite, False, True),
    "Attention that": (long_attention_is_one_node, False, True),
    "Fused attention": (attention_kernels_agree, [False, False], [True, True]),
    "How far a NaN": (attention_keeps_a_nan, False, True),
    "`autograd.grad` may": (strides_of_a_sums_gradient, (0, 0), (3, 1)),
    "A lazy": (lazy_layer_after_loading, 0, 3),
}
UNSAMPLED = [entry["pytorch"] for entry in DIFFERENCES if not entry.keys() & {"entries", "nodes", "text"}]


@pytest.mark.parametrize("entry", UNSAMPLED, ids=lambda entry: entry[:30])
def test_it_still_differs(entry):
    ((program, theirs, ours),) = (case for start, case in CASES.items() if entry.startswith(start))
    answers = program(pytorch), program(minigrad)
    assert answers[0] != answers[1]
    assert theirs is VARIES or answers == (theirs, ours)


def test_normals_differ_in_their_last_bits_alone():
    theirs, ours = (np.float32(normals(torch)) for torch in (pytorch, minigrad))
    np.testing.assert_array_max_ulp(theirs, ours, 4)
    assert pytorch.get_rng_state().tolist() == minigrad.get_rng_state().tolist()
