"""Checkpoints cross between the engines, and a bad file does no harm."""

import collections
import copy
import io
import os
import pickle
import tracemalloc
import zipfile

import pytest
import torch as pytorch
from hypothesis import given, settings, strategies as st

import minigrad
from reference.compare import differences, snapshot

DIRECTIONS = pytest.mark.parametrize(
    ("writer", "reader"), [(minigrad, pytorch), (pytorch, minigrad), (minigrad, minigrad)], ids=["out", "in", "own"]
)


def saved(torch, value, **options):
    file = io.BytesIO()
    torch.save(value, file, **options)
    return file.getvalue()


def assert_equal(expected, actual):
    assert not list(map(str, differences(snapshot(expected), snapshot(actual))))


def contents(torch):
    base, labelled = torch.arange(12.0), torch.ones(2)
    labelled.label = "é"
    names = "bool uint8 int8 int16 int32 int64 float16 float32 float64".split()
    return {
        "shared": [base, base[2:8].view(2, 3).t(), base[1].expand(2, 2)],
        "dtypes": {name: torch.arange(3).to(getattr(torch, name)) for name in names},
        "edges": (torch.tensor(2.5, requires_grad=True), torch.zeros(0, 3), labelled),
        "parameter": torch.nn.Parameter(torch.ones(2, 2)),
        "plain": [1, 2.5, "é", None, b"\xff", {3}, collections.Counter("aab"), collections.OrderedDict(a=1)],
        "torch": [torch.Size([2, 3]), torch.float64, torch.device("cpu")],
    }


def check_contents(torch, loaded):
    assert_equal(contents(pytorch), loaded)
    assert type(loaded["parameter"]) is torch.nn.Parameter and loaded["edges"][2].label == "é"
    loaded["shared"][0].zero_()
    assert loaded["shared"][1].sum() == loaded["shared"][2].sum() == 0


@DIRECTIONS
def test_contents_cross(writer, reader, tmp_path):
    path = tmp_path / "mon modèle.pt"
    writer.save(contents(writer), path)
    check_contents(reader, reader.load(path))


def test_the_format_before_zip_opens():
    check_contents(
        minigrad, minigrad.load(io.BytesIO(saved(pytorch, contents(pytorch), _use_new_zipfile_serialization=False)))
    )


def training(torch):
    torch.manual_seed(0)
    nn = torch.nn
    model = nn.Sequential(nn.Linear(3, 8, bias=False), nn.BatchNorm1d(8), nn.Tanh(), nn.Dropout(0.2), nn.Linear(8, 1))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
    return model, optimizer, torch.optim.lr_scheduler.MultiStepLR(optimizer, [3, 8])


def train(torch, model, optimizer, schedule):
    losses = []
    for _ in range(6):
        x = torch.randn(16, 3)
        optimizer.zero_grad()
        loss = (model(x) - x[:, :1] ** 2).pow(2).mean()
        loss.backward()
        optimizer.step()
        schedule.step()
        losses.append(loss.item())
    return losses


@DIRECTIONS
def test_training_resumes_on_the_same_curve(writer, reader):
    first, second = training(writer), training(reader)
    train(writer, *first)
    checkpoint = saved(writer, ([part.state_dict() for part in first], writer.get_rng_state()))
    expected = train(writer, *first)
    states, generator = reader.load(io.BytesIO(checkpoint))
    for part, state in zip(second, states):
        part.load_state_dict(state)
    reader.set_rng_state(generator)
    assert_equal(expected, train(reader, *second))


MODULES = {
    "convolutional": lambda nn: nn.Sequential(
        nn.Conv1d(2, 2, 2), nn.BatchNorm1d(2), nn.ReLU(), nn.MaxPool1d(2), nn.Flatten()
    ),
    "recurrent": lambda nn: nn.LSTM(4, 3),
    "transformer": lambda nn: nn.TransformerEncoderLayer(4, 2, 8, activation="gelu"),
}


@DIRECTIONS
@pytest.mark.parametrize("name", MODULES)
def test_whole_modules_cross_when_trusted(name, writer, reader):
    module = MODULES[name](writer.nn).eval()
    file = saved(writer, module)
    with pytest.raises(pickle.UnpicklingError, match="Weights only load failed"):
        reader.load(io.BytesIO(file))
    loaded = reader.load(io.BytesIO(file), weights_only=False)
    assert repr(loaded) == repr(module)
    assert_equal(module(writer.arange(16.0).view(2, 2, 4).sin()), loaded(reader.arange(16.0).view(2, 2, 4).sin()))


def test_the_other_opt_ins(monkeypatch):
    file = saved(pytorch, pytorch.nn.Linear(2, 2))
    with minigrad.serialization.safe_globals([minigrad.nn.Linear]):
        assert minigrad.load(io.BytesIO(file)).in_features == 2
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    assert minigrad.load(io.BytesIO(file)).in_features == 2
    with pytest.raises(pickle.UnpicklingError):
        minigrad.load(io.BytesIO(file), weights_only=True)


def test_no_code_from_the_file_runs(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    for file in saved(minigrad, MakesFolder()), pickle.dumps(MakesFolder(), 2):
        with pytest.raises(pickle.UnpicklingError, match="mkdir"):
            minigrad.load(io.BytesIO(file))
    assert not list(tmp_path.iterdir())


def with_description(file, change):
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(file)) as old, zipfile.ZipFile(result, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name.endswith("data.pkl") else old.read(name))
    return result.getvalue()


SEVEN = saved(minigrad, minigrad.ones(77))
HUGE = b"\x8a\x06\x00\x00\x00\x00\x00\x01"  # 2**40, pickled
BAD_FILES = {
    "truncated": (SEVEN[:-30], RuntimeError, "truncated"),
    "empty": (b"", EOFError, "empty"),
    "text": (b"1,2,3\n", pickle.UnpicklingError, "not a checkpoint"),
    "plain pickle": (pickle.dumps([1]), RuntimeError, "not a checkpoint"),
    "storage too large": (with_description(SEVEN, lambda data: data.replace(b"KM", HUGE, 1)), RuntimeError, "declares"),
    "tensor too large": (
        with_description(SEVEN, lambda data: data.replace(b"KM\x85", HUGE + b"\x85")),
        RuntimeError,
        "needs",
    ),
    "from a GPU": (with_description(SEVEN, lambda data: data.replace(b"cpu", b"mps")), RuntimeError, "map_location"),
    "bfloat16": (saved(pytorch, pytorch.ones(1).bfloat16()), NotImplementedError, "bfloat16"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_files_are_refused(name):
    file, kind, cause = BAD_FILES[name]
    with pytest.raises(kind, match=cause):
        minigrad.load(io.BytesIO(file))


def test_map_location_brings_a_gpu_checkpoint_home():
    assert minigrad.load(io.BytesIO(BAD_FILES["from a GPU"][0]), map_location="cpu").sum() == 77


WHOLE = saved(minigrad, contents(minigrad))
STREAM = saved(pytorch, contents(pytorch), _use_new_zipfile_serialization=False)
EDITS = st.lists(st.tuples(st.integers(0, 10**4), st.integers(0, 4), st.binary(max_size=8)), min_size=1, max_size=3)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(["zip", "description", "stream"]), EDITS)
def test_damage_gives_a_result_or_a_clear_error_in_little_memory(place, edits):
    def damage(data):
        for position, length, replacement in edits:
            start = position * 37 % len(data)
            data = data[:start] + replacement + data[start + length :]
        return data

    file = with_description(WHOLE, damage) if place == "description" else damage(WHOLE if place == "zip" else STREAM)
    tracemalloc.start()
    try:
        minigrad.load(io.BytesIO(file))
    except (RuntimeError, pickle.UnpicklingError) as error:
        assert str(error)
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 20 * 2**20


@pytest.mark.parametrize("failure", ["pickling", "writing"])
def test_a_failed_save_leaves_the_earlier_file_whole(failure, tmp_path, monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    path = tmp_path / "model.pt"
    minigrad.save(minigrad.ones(2), path)
    if failure == "writing":
        monkeypatch.setattr(zipfile.ZipFile, "writestr", interrupt)
    with pytest.raises((KeyboardInterrupt, pickle.PicklingError)):
        minigrad.save([minigrad.zeros(2), (lambda: 0) if failure == "pickling" else 0], path)
    assert minigrad.load(path).tolist() == [1, 1] and list(tmp_path.iterdir()) == [path]


def through_read_only_buffers(tensor):
    buffers = []
    stream = pickle.dumps(tensor, 5, buffer_callback=buffers.append)
    return pickle.loads(stream, buffers=[bytes(buffer) for buffer in buffers])


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x)), through_read_only_buffers]
)
@pytest.mark.parametrize("dtype", [minigrad.float32, minigrad.int64, minigrad.bool])
def test_a_copy_is_writable_and_has_numpys_own_dtype_object(duplicate, dtype):
    """The ops' quick paths compare dtypes with `is`."""
    for original in minigrad.ones(3, dtype=dtype), minigrad.nn.Parameter(minigrad.ones(3, dtype=dtype), False):
        result = duplicate(original)
        assert type(result) is type(original) and result.numpy().dtype is original.numpy().dtype
        assert not result.zero_().any() and original.all()
