"""Checkpoints cross between the engines, and a bad file does no harm."""

import collections
import copy
import gzip
import io
import os
import pickle
import resource
import subprocess
import sys
import tempfile
import tracemalloc
import zipfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch as pytorch
from hypothesis import given, settings, strategies as st

import minigrad
from reference.core.compare import differences
from reference.core.observe import snapshot
from reference.testing import assert_same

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


@DIRECTIONS
def test_the_format_before_zip_crosses(writer, reader):
    file = io.BytesIO(saved(writer, contents(writer), _use_new_zipfile_serialization=False) * 2)
    check_contents(reader, reader.load(file))
    check_contents(reader, reader.load(file))


def test_pytorch_can_map_what_is_saved(tmp_path):
    minigrad.save([minigrad.ones(size) for size in (1, 7, 100)], tmp_path / "a.pt")
    loaded = pytorch.load(tmp_path / "a.pt", mmap=True)
    assert [(each.sum(), each.data_ptr() % 64) for each in loaded] == [(1, 0), (7, 0), (100, 0)]


def held_open(torch, folder):
    with tempfile.NamedTemporaryFile(dir=folder) as file:
        torch.save(torch.ones(2), file.name)
        return file.read()


def held_by_another_process(torch, folder):
    with open(folder / "a.pt", "w+b") as file:
        code = "import os, sys; input(); sys.stdout.buffer.write(open(int(sys.argv[1]), 'rb').read())"
        command = [sys.executable, "-c", code, str(file.fileno())]
        child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, pass_fds=[file.fileno()])
    torch.save(torch.ones(2), folder / "a.pt")
    return child.communicate(b"\n")[0]


def linked(link):
    def program(torch, folder):
        torch.save(torch.zeros(999), folder / "a.pt")
        link(folder / "a.pt", folder / "b.pt")
        torch.save(torch.ones(2), folder / "b.pt")
        return (folder / "a.pt").read_bytes()

    return program


def gzipped(torch, folder):
    with gzip.open(folder / "a.gz", "wb") as file:
        torch.save(torch.ones(2), file)
    return gzip.decompress((folder / "a.gz").read_bytes())


def appended(torch, folder):
    (folder / "a.pt").write_bytes(b"head")
    with open(folder / "a.pt", "ab") as file:
        torch.save(torch.ones(2), file)
    return (folder / "a.pt").read_bytes()[4:]


def only_writes(torch, folder):
    content = bytearray()
    torch.save(torch.ones(2), SimpleNamespace(write=content.extend, flush=lambda: None))
    return content


def piped(torch, folder):
    out, into = os.pipe()
    with open(out, "rb") as file:
        torch.save(torch.ones(2), f"/dev/fd/{into}")
        os.close(into)
        return file.read()


TARGETS = {each.__name__: each for each in (held_open, gzipped, appended, only_writes, piped)}
TARGETS |= {"hard link": linked(os.link), "symbolic link": linked(os.symlink)}
if sys.platform == "linux":
    TARGETS["held by another process"] = held_by_another_process


@DIRECTIONS
@pytest.mark.parametrize("name", TARGETS)
def test_save_reaches(name, writer, reader, tmp_path):
    assert reader.load(io.BytesIO(TARGETS[name](writer, tmp_path))).tolist() == [1, 1]


@pytest.mark.parametrize("path", ["", ".", "absent/a.pt"])
def test_save_needs_the_name_of_a_file(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert_same(lambda torch: torch.save(1, path), raises=True)


def save_as_a_user(engine, file_mode, folder_mode, size_limit):
    """What becomes of an earlier checkpoint. Root may write anything, so this gives root up."""
    torch = sys.modules[engine]
    torch.load(io.BytesIO(saved(torch, torch.ones(1))))  # imports what the user may not be allowed to read
    if not os.getuid():
        os.setuid(65534)
    tempfile.tempdir = "/tmp"
    with tempfile.TemporaryDirectory() as folder:
        path, error = Path(folder, "a.pt"), None
        torch.save(torch.zeros(2), path)
        path.chmod(file_mode)
        os.chmod(folder, folder_mode)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, size_limit))
        try:
            torch.save(torch.ones(10_000), path)
        except (OSError, RuntimeError) as failure:
            error = type(failure)
        return error, torch.load(path).sum().item(), path.stat().st_mode & 0o777, os.listdir(folder)


def in_a_child(*args):
    with ProcessPoolExecutor(1, get_context("fork")) as child:
        return child.submit(save_as_a_user, *args).result()


@pytest.mark.parametrize("modes", [(0o444, 0o700), (0o644, 0o500), (0o444, 0o500), (0o600, 0o700)])
def test_save_respects_permissions(modes):
    assert in_a_child("minigrad", *modes, 2**20) == in_a_child("torch", *modes, 2**20)


@pytest.mark.parametrize("folder_mode", [0o700, 0o500])
def test_running_out_of_room_leaves_the_earlier_file_whole(folder_mode):
    assert in_a_child("minigrad", 0o644, folder_mode, 20_000) == (OSError, 0, 0o644, ["a.pt"])


@pytest.mark.parametrize("part", [np.s_[3], np.s_[2:4, 1:3], np.s_[:, 2], np.s_[1, 1, ...], np.s_[:]])
def test_a_part_of_a_numpy_array_is_saved_without_the_rest(part):
    def program(torch):
        array = np.arange(40.0).reshape(8, 5)
        tensor = torch.from_numpy(array[part]).add_(1)
        loaded = torch.load(io.BytesIO(saved(torch, tensor)))
        return loaded, loaded.untyped_storage().nbytes(), loaded.storage_offset(), array

    assert_same(program)


def test_the_negative_bit():
    numbers = pytorch.tensor([1 + 2j, 3 - 4j])
    file = saved(pytorch, [numbers.conj().imag, numbers.imag, numbers.conj().imag[1].expand(2)])
    assert_same(lambda torch: [each.tolist() for each in torch.load(io.BytesIO(file))])


def test_a_file_without_checksums_opens():
    with pytorch.utils.serialization.config.patch({"save.compute_crc32": False}):
        file = saved(pytorch, contents(pytorch))
    check_contents(minigrad, minigrad.load(io.BytesIO(file)))


@DIRECTIONS
@pytest.mark.filterwarnings("ignore:TypedStorage")
def test_a_storage_crosses(writer, reader):
    tensor = writer.ones(2, dtype=writer.uint8)
    storage, loaded = reader.load(io.BytesIO(saved(writer, [tensor.untyped_storage(), tensor])))
    assert storage.tolist() == [1, 1] and storage.untyped().data_ptr() == loaded.data_ptr()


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
    "a changed value": (SEVEN.replace(b"\x80?", b"\x80@", 1), RuntimeError, "damaged"),
}
LACKING = {
    "complex64": lambda: pytorch.tensor([1j]),
    "float8_e5m2": lambda: pytorch.ones(1).to(pytorch.float8_e5m2),
    "sparse": lambda: pytorch.eye(2).to_sparse(),
    "quantized": lambda: pytorch.quantize_per_tensor(pytorch.ones(1), 1.0, 0, pytorch.qint8),
}


@pytest.mark.parametrize("weights_only", [True, False])
@pytest.mark.parametrize("name", LACKING)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_what_minigrad_lacks_is_named(name, weights_only):
    with pytest.raises(NotImplementedError, match=name):
        minigrad.load(io.BytesIO(saved(pytorch, LACKING[name]())), weights_only=weights_only)


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_files_are_refused(name):
    file, kind, cause = BAD_FILES[name]
    with pytest.raises(kind, match=cause):
        minigrad.load(io.BytesIO(file))


def test_map_location_brings_a_gpu_checkpoint_home():
    assert minigrad.load(io.BytesIO(BAD_FILES["from a GPU"][0]), map_location="cpu").sum() == 77


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("answer", [lambda storage: storage, lambda storage: storage.cpu(), lambda storage: None])
def test_map_location_is_called_for_each_storage(answer, zipped):
    file = saved(pytorch, contents(pytorch), _use_new_zipfile_serialization=zipped)

    def program(torch):
        calls = []
        loaded = torch.load(io.BytesIO(file), lambda each, place: calls.append((each.nbytes(), place)) or answer(each))
        return calls, loaded["shared"]

    assert_same(program)


@pytest.mark.parametrize("place", ["cuda", {"cpu": "cuda:0"}, lambda storage, place: 1 / 0])
def test_map_location_can_fail(place):
    assert_same(lambda torch: torch.load(io.BytesIO(SEVEN), place), raises=True)


def test_map_location_may_name_devices_that_the_file_does_not_use():
    assert_same(lambda torch: torch.load(io.BytesIO(SEVEN), {"cuda:1": "cuda:0"}))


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
@pytest.mark.parametrize("held", [False, True])
def test_a_failed_save_leaves_the_earlier_file_whole(failure, held, request, tmp_path, monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    path = tmp_path / "model.pt"
    minigrad.save(minigrad.ones(2), path)
    if held:
        request.addfinalizer(path.open("rb").close)
    if failure == "writing":
        monkeypatch.setattr(zipfile.ZipFile, "writestr", interrupt)
    with pytest.raises((KeyboardInterrupt, pickle.PicklingError)):
        minigrad.save([minigrad.zeros(2), (lambda: 0) if failure == "pickling" else 0], path)
    assert minigrad.load(path).tolist() == [1, 1] and list(tmp_path.iterdir()) == [path]


def killed_while_saving(path):
    def die(archive, *args):
        archive.fp.write(bytes(99_999))
        archive.fp.flush()
        os._exit(9)

    zipfile.ZipFile.writestr = die
    minigrad.save(minigrad.zeros(2), path)


@pytest.mark.parametrize("state", ["alone", "held", "linked"])
def test_a_killed_save_leaves_the_earlier_file_whole(state, request, tmp_path):
    minigrad.save(minigrad.ones(2), path := tmp_path / "model.pt")
    if state == "held":
        request.addfinalizer(path.open("rb").close)
    elif state == "linked":
        os.link(path, tmp_path / "best.pt")
    child = get_context("fork").Process(target=killed_while_saving, args=(path,))
    child.start()
    child.join()
    assert child.exitcode == 9 and minigrad.load(path).tolist() == [1, 1]


@pytest.mark.parametrize("writer", [minigrad, pytorch])
def test_mmap_reads_values_only_as_they_are_used(writer, tmp_path):
    values = writer.arange(2.0**20)
    writer.save([values, values[5:7], values[:3].bfloat16(), values[:2] > 0, values[:0] + 1], path := tmp_path / "a.pt")
    expected = repr(minigrad.load(path))
    tracemalloc.start()
    loaded = minigrad.load(path, mmap=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20 and repr(loaded) == expected
    loaded[1].zero_()
    assert loaded[0][4:8].tolist() == [4, 0, 0, 7] and minigrad.load(path)[1].tolist() == [5, 6]
    minigrad.save([minigrad.ones(2**19), loaded[0]], path)
    assert loaded[0][-1] == 2**20 - 1 and minigrad.equal(minigrad.load(path)[1], loaded[0])


def test_mmap_needs_a_zip(tmp_path):
    minigrad.save(1, tmp_path / "a.pt", _use_new_zipfile_serialization=False)
    assert_same(lambda torch: torch.load(tmp_path / "a.pt", mmap=True), raises=True)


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
