"""Plain pickles: those of version 0.1.0 open, and new ones name only public paths, so they cross to PyTorch."""

import copy
import io
import os
import pickle
import pickletools
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch as pytorch

import minigrad

RELEASED = Path(__file__).with_name("released")
contents = runpy.run_path(str(RELEASED / "write.py"))["contents"]


def saved_again():
    minigrad.save(contents(minigrad), file := io.BytesIO())
    return minigrad.load(io.BytesIO(file.getvalue()), weights_only=False)


READERS = {
    "released checkpoint": lambda: minigrad.load(RELEASED / "saved.pt", weights_only=False),
    "released pickle": lambda: pickle.loads((RELEASED / "pickled.pkl").read_bytes()),
    "new checkpoint": saved_again,
    "new pickle": lambda: pickle.loads(pickle.dumps(contents(minigrad))),
}


@pytest.mark.parametrize("name", READERS)
def test_a_whole_model_opens_and_trains_on(name):
    def summary(model, optimizer, x, largest, functions, constants, generator):
        optimizer.zero_grad()
        model(minigrad.arange(24.0).view(3, 2, 4).sin())[..., 0].sum().backward()
        optimizer.step()
        drawn = minigrad.rand(2, generator=generator).tolist()
        return model[1].bias.detach(), (repr(x), x.stride(), repr(largest), functions, constants, drawn)

    (bias, rest), (expected_bias, expected) = summary(*READERS[name]()), summary(*contents(minigrad))
    assert rest == expected
    minigrad.testing.assert_close(bias, expected_bias)


def test_released_storages_open():
    untyped, typed = minigrad.load(RELEASED / "storages.pt", weights_only=False)
    assert (type(untyped), untyped.tolist(), typed.tolist()) == (minigrad.UntypedStorage, [1, 0, 2, 0], [1, 2])


def test_a_new_pickle_names_no_inner_path():
    values = contents(minigrad), minigrad.channels_last, minigrad.strided, minigrad.compile(minigrad.nn.ReLU())
    words = {word for _, word, _ in pickletools.genops(pickle.dumps(values)) if str(word).startswith("minigrad")}
    assert {"minigrad:from_numpy", "minigrad.nn.functional"} <= words
    for word in words:
        module, _, name = word.replace("minigrad", "torch").partition(":")
        assert module in sys.modules and (not name or hasattr(pytorch, name.partition(".")[0])), word
        assert not module.startswith(("torch.ops", "torch._"))


TENSORS = """
import pickle, sys, torch

def tensors():
    images = torch.arange(48.0).view(2, 3, 2, 4)
    tagged = torch.ones(2, requires_grad=True)
    tagged.note = "mine"
    last = [each.contiguous(memory_format=torch.channels_last) for each in (images, images[:1], images[:, :, :1, :1])]
    others = [images[0, 0].t(), torch.arange(3).expand(2, 3), torch.tensor(True), torch.ones(0, 2).half()]
    constants = images.shape, images.dtype, images.device, images.layout
    return [*last, *others, tagged, torch.nn.Parameter(images), *constants]

def facts(values):
    return [(repr(each), each.stride(), vars(each)) if torch.is_tensor(each) else each for each in values]

if __name__ == "__main__":
    assert facts(pickle.load(sys.stdin.buffer)) == facts(tensors())
    sys.stdout.buffer.write(pickle.dumps(tensors()))
"""


def test_pickled_tensors_cross_between_the_engines():
    exec(TENSORS, here := {"__name__": "here"})
    command, given = [sys.executable, "-m", "minigrad", "-c", TENSORS], pickle.dumps(here["tensors"]())
    answer = subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True).stdout
    assert b"minigrad" not in answer
    assert here["facts"](pickle.loads(answer)) == here["facts"](here["tensors"]())


@pytest.mark.parametrize("protocol", range(2, 6))
def test_a_pickled_tensor_is_writable_and_leaves_out_the_rest_of_its_storage(protocol):
    table = np.ones((500, 100), np.float32)
    table.flags.writeable = False
    with pytest.warns(UserWarning, match="not writable"):
        x = minigrad.from_numpy(table[:])
    for part in x[0], x[:, 0], x[:2, :3].t():
        content = pickle.dumps(part, protocol)
        assert len(content) < 5000 and pickle.loads(content).add_(1).tolist() == (part + 1).tolist()


def test_a_shallow_copy_shares_memory():
    x = minigrad.nn.Parameter(minigrad.zeros(2))
    twin = copy.copy(x)
    x.data += 1
    assert type(twin) is type(x) and twin.requires_grad and twin.tolist() == [1, 1]


@pytest.mark.parametrize("torch", [minigrad, pytorch])
def test_each_load_reads_the_next_save_of_a_stream(torch):
    file = io.BytesIO()
    torch.save(1, inner := io.BytesIO())
    values = [[1], list(inner.getvalue()), [3] * 70_000]  # the second holds a zip's closing record
    for each in values:
        torch.save(torch.tensor(each, dtype=torch.uint8), file)
    file.seek(0)
    assert [minigrad.load(file).tolist() for _ in values] == values and not file.read()


def test_save_keeps_extended_attributes(tmp_path):
    minigrad.save(1, path := tmp_path / "a.pt")
    try:
        os.setxattr(path, "user.origin", b"run 7")
    except (AttributeError, OSError):
        pytest.skip("this file system has no extended attributes")
    minigrad.save(2, path)
    assert (minigrad.load(path), os.getxattr(path, "user.origin")) == (2, b"run 7")
