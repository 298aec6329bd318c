from tinygrad import Tensor


def tensor(data, requires_grad=False):
    return Tensor([data])[0].clone().realize()  # Tensor(2.0) would be a constant, which gets no gradient
