"""The same calls log the same values on both engines, as TensorBoard itself reads them back."""

import importlib
import io
import subprocess
import sys

import numpy as np
import pytest
import torch as pytorch
from matplotlib.figure import Figure
from PIL import Image

import minigrad

loader = pytest.importorskip("tensorboard.backend.event_processing.event_file_loader")
accumulator = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
tensor_util = pytest.importorskip("tensorboard.util.tensor_util")


def figure():
    made = Figure((1, 1), dpi=30)
    made.add_subplot().plot([1, 3, 2])
    return made


CALLS = {
    "scalar": lambda t, w: [w.add_scalar("train/my loss é", x, 3) for x in (1, t.ones(1, requires_grad=True) / 3)],
    "new scalar": lambda t, w: w.add_scalar("a", np.float64(0.1), t.tensor(2), new_style=True, double_precision=True),
    "scalars": lambda t, w: w.add_scalars("a/b", {"train": 1.5, "test": t.tensor(2.0).bfloat16()}, 1),
    "histogram": lambda t, w: w.add_histogram("h", t.rand(50) - 0.3, 1),
    "merged bins": lambda t, w: w.add_histogram("h", t.arange(50), 1, bins=11, max_bins=4),
    "image": lambda t, w: [w.add_image("i", t.rand(channels, 4, 5) * 1.2) for channels in (1, 3, 4)],
    "image formats": lambda t, w: w.add_image("i", t.arange(20).view(4, 5).byte(), dataformats="WH"),
    "images": lambda t, w: w.add_images("i", t.rand(10, 1, 4, 5), 2),
    "figure": lambda t, w: [w.add_figure("f", each) for each in (figure(), [figure(), figure()])],
    "text": lambda t, w: w.add_text("t", "<b>é</b>\n", 1),
    "audio": lambda t, w: w.add_audio("a", t.rand(1, 9) - 0.5, sample_rate=8000),
    "pr_curve": lambda t, w: w.add_pr_curve("p", t.rand(30) > 0.5, t.rand(30), num_thresholds=7),
    "hparams": lambda t, w: w.add_hparams({"a": 0.1, "b": "x", "c": True, "d": None}, {"m": 1}, {"b": ["x"]}, "run"),
    "embedding": lambda t, w: w.add_embedding(t.rand(4, 2), list("abcé"), t.rand(4, 3, 5, 5), 2, "my/tag"),
    "columns": lambda t, w: w.add_embedding(t.rand(2, 2), [[1, "a"], [2, "b"]], metadata_header=["n", "name"]),
}


def pixels(content):
    return np.array(Image.open(io.BytesIO(content))).tolist()


def meaning(value):
    """A summary, with what may be encoded in several ways decoded."""
    if value.HasField("image"):
        return value.tag, value.image.height, value.image.colorspace, pixels(value.image.encoded_image_string)
    if value.HasField("tensor"):
        return value.tag, value.metadata, tensor_util.make_ndarray(value.tensor).tolist()
    if value.tag.startswith("_hparams_"):
        return value.tag, importlib.import_module(
            "tensorboard.plugins.hparams.plugin_data_pb2"
        ).HParamsPluginData.FromString(value.metadata.plugin_data.content)
    return value


def logged(torch, call, folder):
    torch.manual_seed(0)
    with importlib.import_module(f"{torch.__name__}.utils.tensorboard").SummaryWriter(folder) as writer:
        call(torch, writer)
    found = {}
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        name = path.relative_to(folder)
        if "tfevents" in path.name:
            events = loader.LegacyEventFileLoader(str(path)).Load()
            found[name.parent] = [(event.step, meaning(value)) for event in events for value in event.summary.value]
        else:
            found[name] = pixels(path.read_bytes()) if path.suffix == ".png" else path.read_text("utf-8")
    return found


@pytest.mark.parametrize("name", CALLS)
def test_logs_what_pytorch_logs(name, tmp_path):
    ours = logged(minigrad, CALLS[name], tmp_path / "our run é")
    assert any(ours.values()) and ours == logged(pytorch, CALLS[name], tmp_path / "theirs")


def test_the_graph_has_the_ops_inside_their_modules(tmp_path):
    nn = minigrad.nn
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.ReLU())
    logged(minigrad, lambda t, w: w.add_graph(model, t.ones(2, 3)), tmp_path)
    nodes = {node.name: node for node in accumulator.EventAccumulator(str(tmp_path)).Reload().Graph().node}
    linear = nodes["Sequential/Linear[0]/linear"]
    assert linear.input == ["input/input", "Sequential/Linear[0]/weight", "Sequential/Linear[0]/bias"]
    assert [dim.size for dim in linear.attr["_output_shapes"].list.shape[0].dim] == [2, 4]
    assert nodes["output/output"].input == ["Sequential/ReLU[2]/relu"]
    assert model[1].training and not model[1].num_batches_tracked and not model[1]._forward_hooks


def test_a_writer_that_is_never_closed_loses_nothing(tmp_path):
    code = """
import sys
from minigrad.utils.tensorboard import SummaryWriter
writer = SummaryWriter(sys.argv[1])
for step in range(25):
    writer.add_scalar("loss", step / 2, step)
"""
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)
    events = accumulator.EventAccumulator(str(tmp_path)).Reload().Scalars("loss")
    assert [(event.step, event.value) for event in events] == [(step, step / 2) for step in range(25)]


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard.summary.writer.event_file_writer", None)
    with pytest.raises(ModuleNotFoundError, match=r"\[tensorboard\]"):
        minigrad.utils.tensorboard.SummaryWriter(tmp_path)
