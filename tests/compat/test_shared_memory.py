"""Processes see each other's writes to a tensor that was sent or shared, and views in a batch stay views."""

import subprocess
import sys

import pytest
import torch as pytorch

import minigrad

SCRIPT = """
import sys, torch, torch.multiprocessing as mp

def fill(x):
    x.fill_(1)

def double(queue):
    queue.get().mul_(2)

def give(queue):
    queue.put(torch.arange(3))

def train(model):
    optimizer = torch.optim.SGD(model.parameters(), 1.0)
    model(torch.ones(2)).sum().backward()
    optimizer.step()

def run(target, *args):
    process = context.Process(target=target, args=args)
    process.start()
    process.join()

if __name__ == "__main__":
    context = mp.get_context(sys.argv[1])
    x = torch.zeros(3, 2)
    column, data = x[:, 0], x.data
    assert not x.is_shared()
    with context.Pool(1) as pool:
        pool.map(fill, list(x)[:2])
        assert sum(pool.map(torch.ones, [1] * 600)).item() == 600
    assert x.is_shared() and column.tolist() == [1, 1, 0] and data.sum() == 4
    queue = context.Queue()
    queue.put(x.t())
    run(double, queue)
    assert column.tolist() == [2, 2, 0]
    run(give, queue)
    assert queue.get().tolist() == [0, 1, 2]  # from a process that has ended, where PyTorch fails
    model = torch.nn.Linear(2, 1)
    before = model.weight.detach().clone()
    run(train, model.share_memory())
    assert torch.equal(model.weight, before - 1)
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_childs_writes_arrive(method, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    subprocess.run([sys.executable, "-m", "minigrad", "script.py", method], cwd=tmp_path, check=True, timeout=120)


def test_sharing_keeps_views_graphs_and_optimizers_whole():
    def steps(torch):
        w = torch.arange(6.0).view(2, 3).clone().requires_grad_()
        b = torch.ones(3, requires_grad=True)
        row, optimizer = w.detach()[1], torch.optim.SGD([w, b], 0.125, momentum=0.5)
        for step in range(3):
            loss = (w.t()[1:] * w[:, 0]).sum() + b.sum()
            if step == 1:
                w.share_memory_(), b.share_memory_()
            loss.backward()
            optimizer.step()
        return w.tolist(), b.tolist(), row.tolist(), row.is_shared(), row.storage_offset(), w.clone().is_shared()

    assert steps(minigrad) == steps(pytorch)


def test_views_in_a_workers_batch_share_memory():
    def batch(torch):
        def collate(_):
            x, table = torch.zeros(2, 4), torch.zeros(50, 50)
            return x, x[1, :2], x.t(), x.view(torch.int32), table[:, 0], table[3, :2], table[:, 7]

        x, *views = next(iter(torch.utils.data.DataLoader(range(2), 2, num_workers=1, collate_fn=collate)))
        x += 1
        views[3] += 2
        return [each.tolist() for each in views]

    assert batch(minigrad) == batch(pytorch)
