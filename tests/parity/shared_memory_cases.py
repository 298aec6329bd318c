"""Corners where memory, hooks, NumPy and older spellings meet."""

import operator

import numpy as np

from parity.inputs import error_of, leaf, probe, wave


def case_copies_of_an_expanded_tensor_are_contiguous(torch):
    rows = wave(torch, 3).expand(2, 3)
    copies = [rows.clone(), rows.double(), rows.long(), rows.flip(0), torch.tensor(rows), torch.zeros_like(rows)]
    copies += [torch.rand_like(rows), torch.nn.functional.dropout(rows), rows.masked_fill(rows[0] > 0, 2)]
    return [each.view(-1) for each in copies], wave(torch, 2, 3).t()[None].clone().stride()[1:]


def case_views_outlive_the_memory_of_their_base(torch):
    w = leaf(torch, [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
    old = w.t()
    w.data = w.data * 2
    with torch.no_grad():
        w.add_(1)
    return probe(torch, old).detach(), w.grad


def case_slice_bounds_that_change_before_backward(torch):
    x, offset, total = leaf(torch, [1.0, 2.0, 3.0, 4.0]), torch.tensor(0), 0
    for weight in (2, 3):
        total = total + weight * x[offset : offset + 2].sum() + x[:offset].sum()
        offset += 2
    total.backward()
    return x.grad


def case_in_place_layout_of_a_view(torch):
    w = leaf(torch, [[1.0, 2.0], [3.0, 4.0]])
    return probe(torch, (w * 1)[0].unsqueeze_(0)), w.grad


def case_hooks_that_write_to_the_gradient(torch):
    def double(grad):
        grad *= 2

    def replace(grad):
        grad.data = grad.data + 1

    results = []
    for shape in [(), (3,), (50, 100)]:
        for hook in (double, replace):
            x = torch.ones(shape, requires_grad=True)
            x.register_hook(hook)
            x.mean().backward()
            results.append(x.grad)
    return results


def case_function_views_a_large_gradient_in_its_vjp(torch):
    class Flatten(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_forward(x)
            return x.reshape(50, 100).clone()

        @staticmethod
        def vjp(ctx, grad):
            return grad.view(-1).mul_(3)

    x = torch.ones(5000, requires_grad=True)
    Flatten.apply(x).mean(0).sum().backward()
    return x.grad


def case_gradient_given_in_a_list(torch):
    x = leaf(torch, [1.0, 2.0])
    (x * 2).backward([wave(torch, 2)])
    return x.grad, error_of(lambda: (x * 2).backward([1.0, 1.0]))


def case_arrays_in_equality_and_division(torch):
    x, array = torch.tensor([1.0, 2.0, 3.0]), np.array([1.0, 2.0, 4.0])
    return x == array, array == x, x.long() == np.array(2), array / x


def case_write_to_a_read_only_array(torch):
    array = np.arange(3.0).view()
    array.flags.writeable = False
    return torch.from_numpy(array).sub_(1), array.tolist()


def case_dlpack_shares_memory(torch):
    array = np.arange(3.0)
    x = torch.from_dlpack(array)
    exported = np.from_dlpack(x)  # read-only in older NumPy
    array[0] = 7
    return x, exported.tolist()


def case_factor_as_second_argument(torch):
    x, y = wave(torch, 3), wave(torch, 3, phase=1)
    return torch.add(x, 2, y), x.add_(-0.1, y).sub_(2, y).addcmul_(3, y, y).addcdiv_(2, y, y)


def case_subclass_shares_history(torch):
    class Marked(torch.Tensor):
        pass

    x = leaf(torch, [1.0, 2.0])
    y = x * 1
    y.as_subclass(torch.Tensor).mul_(2)
    made = torch.Tensor._make_subclass(Marked, y, True)
    return probe(torch, y).detach(), x.grad, type(made).__name__, made.is_leaf, repr(x.detach().as_subclass(Marked))


def case_storages(torch):
    x = torch.arange(6.0).view(2, 3)
    row = x[1]
    row.storage()[0] = 9
    same = row.untyped_storage().data_ptr() == x.storage().data_ptr() == x.data_ptr()
    sizes = len(row.storage()), row.untyped_storage().nbytes(), row.storage()[4]
    return x, same, sizes, repr(row.storage()), str(row.untyped_storage())


def case_small_questions(torch):
    x = leaf(torch, [1.0, 2.0])
    with torch.autograd.graph.save_on_cpu():
        is_node = isinstance((x * x).grad_fn, torch.autograd.graph.Node)
    flags = x.is_shared(), x.is_pinned(), x.is_conj(), torch.is_inference(x), torch.is_autocast_enabled()
    return is_node, flags, repr(2 * x.shape), error_of(lambda: operator.delitem(x, 0))
