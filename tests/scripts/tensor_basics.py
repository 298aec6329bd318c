"""A first lesson on tensors, which prints everything it touches."""

import math

import numpy as np
import torch

torch.manual_seed(1729)
x = torch.empty(3, 4)
print(type(x), x.type(), x.size(), x.dim(), x.layout, x.device, x.is_cuda, x.stride(), x.element_size())
print(
    torch.Size([2, 3]).numel(), type(x.shape), type(x.dtype), type(x.device), repr(x.device), torch.get_default_dtype()
)
print(torch.tensor(((2, 4, 6), [3, 6, 9])), torch.ones((2, 3), dtype=torch.int16))
b = torch.rand((2, 3), dtype=torch.float64) * 20.0
print(b, b.to(torch.int32), b.half(), b.type(torch.ByteTensor), b.type_as(x).type())
print(x.new_ones(2, 2, dtype=torch.double), torch.randn_like(b, dtype=torch.float))
r = (torch.rand(2, 2) - 0.5) * 2
print(torch.abs(r), torch.asin(r), torch.det(r), torch.std_mean(r), torch.max(r, 1), r.sort(descending=True), sep="\n")
print(torch.svd(r).S, torch.inverse(r), r.topk(1), torch.median(r, 0), r.kthvalue(1))
angles = torch.tensor([0, math.pi / 4, math.pi / 2])
print(torch.sin_(angles), angles, torch.bitwise_xor(torch.tensor([1, 5]), torch.tensor([2, 7])))
print(
    torch.unique(torch.tensor([1, 2, 1, 2]), return_counts=True), torch.linalg.cross(torch.eye(3)[0], torch.eye(3)[1])
)
c = torch.zeros(2, 2)
print(torch.matmul(r, r, out=c) is c, torch.rand(2, 2, out=c), c.add_(5).t_(), c.is_contiguous())
a = np.ones(3)
shared = torch.from_numpy(a)
np.add(a, 1, out=a)
print(shared, np.sqrt(shared), np.mean(shared.numpy()), a * 2 + shared.numpy(), shared * a, np.array(shared))
grid = torch.arange(12).view(3, 4)
print(grid[..., -1], grid[grid > 6], grid[[0, 2], [1, 3]], grid[:, None, ::2].shape, grid.T.storage_offset())
print(grid.chunk(2, 1), torch.where(grid % 5 == 0), grid.nonzero()[:2], grid.flip(0), grid.roll(1, 1), sep="\n")
print(grid.data_ptr() == grid.view(-1).data_ptr(), grid.untyped_storage().nbytes(), 5 in grid, torch.numel(grid))
print(
    torch.logspace(0, 2, 3),
    torch.full((2,), 7),
    torch.diag(torch.tensor([1, 2])),
    torch.finfo(torch.float32),
    torch.iinfo(torch.int8),
)
print(
    torch.tensor([]),
    torch.zeros(0, 3),
    torch.tensor(3.0),
    torch.tensor([True]),
    torch.Tensor([1, 2]),
    torch.IntTensor([[1]]),
)
mistakes = [
    lambda: torch.rand(2, 3) * torch.rand(3, 2),
    lambda: torch.rand(2, 3) @ torch.rand(2, 3),
    lambda: torch.rand(2, 3) @ torch.rand(2),
    lambda: torch.dot(torch.rand(2), torch.rand(3)),
    lambda: torch.rand(2, 2) @ torch.rand(2, 2).double(),
    lambda: grid.view(5, 2),
    lambda: grid.reshape(5, -1),
    lambda: grid.t().view(-1),
    lambda: grid[3],
    lambda: grid[0, 4],
    lambda: grid[0, 0, 0],
    lambda: grid[[0, 7]],
    lambda: grid[::-1],
    lambda: grid.sum(2),
    lambda: grid.mean(),
    lambda: grid.item(),
    lambda: bool(grid),
    lambda: float(grid),
    lambda: len(torch.tensor(1)),
    lambda: torch.tensor(1)[0],
    lambda: torch.cat([grid, grid.t()]),
    lambda: torch.stack([grid, grid.t()]),
    lambda: torch.tensor([[1, 2], [3]]),
    lambda: grid.expand(3, 5),
    lambda: grid.permute(0, 1, 2),
    lambda: grid.clone().div_(2),
    lambda: torch.ones(3).add_(torch.ones(2, 3)),
    lambda: torch.bmm(torch.ones(2, 3, 4), torch.ones(2, 3, 4)),
]
for mistake in mistakes:
    try:
        mistake()
    except Exception as error:
        print(type(error).__name__, error)
