"""The backward pass: its order, threads, missing gradients, and values that change behind its back."""

import random
import threading

import numpy as np

from parity.inputs import error_of, ones, wave


def case_backward_from_several_threads(torch):
    w = ones(torch, 200_000)
    threads = [threading.Thread(target=lambda: [(w * 1).sum().backward() for _ in range(300)]) for _ in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    return w.grad.min()


def case_backward_fills_a_leaf_as_soon_as_it_can(torch):
    net, seen = torch.nn.Sequential(torch.nn.Linear(1, 1), torch.nn.Linear(1, 1)), []
    net[1].register_full_backward_hook(lambda layer, *_: seen.append(layer.bias.grad is not None))
    for _ in range(3):
        net.zero_grad()
        loss = net(torch.ones(1, 1)).sum()  # the last loss keeps the old AccumulateGrad alive
        loss.backward()
    return seen


def case_backward_reads_data_that_was_swapped(torch):
    torch.manual_seed(0)
    conv, x = torch.nn.Conv2d(1, 2, 2), ones(torch, 1, 1, 3, 3)
    real, conv.weight.data = conv.weight.data.clone(), conv.weight.data.sign()  # binarised weights
    y = conv(x)
    conv.weight.data = real
    y.sum().backward()
    return x.grad


def case_backward_function_returns_one_tensor_twice(torch):
    class Twice(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: (x * 1,) * 2)
        backward = staticmethod(lambda ctx, first, second: first + 10 * second)

    x = ones(torch, 1)
    Twice.apply(x)[0].backward()
    return x.grad


def case_backward_goes_on_behind_a_none(torch):
    class Block(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 1)
        backward = staticmethod(lambda ctx, grad: None)

    class Pass(Block):
        backward = staticmethod(lambda ctx, grad: grad)

    x = ones(torch, 1)
    Block.apply(Pass.apply(x)).backward()
    return x.grad


def case_backward_prehook_of_an_input(torch):
    y, seen = ones(torch, 1) * 3, []
    y.grad_fn.register_prehook(lambda grads: seen.append(1))
    y.sum().backward(inputs=[y])
    return seen


def case_backward_gradcheck_of_a_noisy_function_raises(torch):
    class Noisy(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 1)
        backward = staticmethod(lambda ctx, grad: grad * (1 + 1e-7 * random.random()))

    torch.autograd.gradcheck(Noisy.apply, torch.ones(2).double().requires_grad_())


def case_optimizer_state_keeps_its_memory(torch):
    a, b = ones(torch, 2), ones(torch, 2)
    optimizer = torch.optim.Adam([a, b])
    a.grad, b.grad = torch.ones(2), torch.ones(2)
    optimizer.step()
    mean, a.grad = optimizer.state[b]["exp_avg"].detach(), None
    optimizer.step()
    return mean


def case_hooks_run_in_order(torch):
    a, b, seen = ones(torch, 2), ones(torch, 2), []
    for name, tensor in ("a", a), ("b", b):
        tensor.register_hook(lambda grad, name=name: seen.append(name))
    for _ in range(2):
        first, second = (b * 2 * a).exp().unbind()
        for name, tensor in ("first", first), ("second", second):
            tensor.register_hook(lambda grad, name=name: seen.append(name))
        loss = (second * first).sum() * (a * b).sum()
        loss.backward()
    return seen


def case_hooks_see_a_missing_gradient(torch):
    class Block(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 1)
        backward = staticmethod(lambda ctx, grad: None)

    x, seen = ones(torch, 1), []
    y = x.exp()
    for tensor in x, y:
        tensor.register_hook(seen.append)
    x.register_post_accumulate_grad_hook(seen.append)
    Block.apply(y).backward()
    return seen, x.grad


def case_function_that_does_not_read_what_it_saved(torch):
    class Careless(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: ctx.save_for_backward(x) or x * 1)
        backward = staticmethod(lambda ctx, grad: grad)

    x = ones(torch, 1)
    middle = x + 1
    y = Careless.apply(middle)
    middle += 1
    y.backward()
    y.backward()
    return x.grad


def case_derivatives_read_what_data_holds_now(torch):
    F, results = torch.nn.functional, []
    for change in (lambda x: x.data.mul_(2)), (lambda x: setattr(x, "data", x.data * 2)):
        for function in torch.sin, torch.exp, F.gelu, F.silu, torch.var, lambda x: x @ x, lambda x: F.linear(x, x):
            x = wave(torch, 3, 3).requires_grad_()
            y = function(x)
            change(x)
            y.sum().backward()
            results.append(x.grad)
    return results


def case_derivatives_read_indices_as_they_are_now(torch):
    x, index, labels = ones(torch, 2, 3), np.array([0, 0]), np.array([0, 1])
    y = x[index].sum() + torch.nn.functional.nll_loss(x, torch.from_numpy(labels))
    index[1], labels[0] = 1, 2
    y.backward()
    return x.grad


def case_gradcheck_sends_no_gradient(torch):
    class Strict(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: ctx.set_materialize_grads(False) or x * 1)
        backward = staticmethod(lambda ctx, grad: torch.ones(2).double() if grad is None else grad)

    x = torch.ones(2).double().requires_grad_()
    return [error_of(lambda: torch.autograd.gradcheck(Strict.apply, x, check_undefined_grad=on)) for on in (0, 1)]


def case_assignment_through_true(torch):
    x = ones(torch, 2) * 1
    x[True] = wave(torch, 2).requires_grad_()
    return x
