"""The runner of PyTorch's samples, tried on PyTorch itself and on copies of it with one fault planted."""

import functools
from copy import deepcopy

import hypothesis
import numpy as np
import pytest
import torch

from minigrad.known_differences import DIFFERENCES
from reference.__main__ import main
from reference.core.compare import differences
from reference.samples import command, modules, ops, optimizers, table
from reference.samples.carry import Carrier
from reference.samples.judge import Case, Entry, judge
from reference.samples.observe import record

KINDS = {"ops": ops, "modules": modules, "optimizers": optimizers}


def entry_named(name):
    kind, _, name = name.partition(":")
    return kind, next(entry for entry in KINDS[kind].entries() if entry.name == name)


def sine(slope):
    class Sin(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x.sin()

        @staticmethod
        def backward(ctx, grad):
            return slope(grad, *ctx.saved_tensors)

    return Sin.apply


def refuse(error):
    def function(*args, **kwargs):
        raise error

    return function


def dot_with_value_error(a, b):
    try:
        return torch.dot(a, b)
    except RuntimeError as error:
        raise ValueError from error


def sine_that_warns(x):
    np.log(np.zeros(1))
    return x.sin()


def sine_that_writes(x):
    result = x.clone().sin()
    x.data.zero_()
    return result


class LinearFromAnotherSeed(torch.nn.Linear):
    def reset_parameters(self):
        torch.rand(1)
        super().reset_parameters()


class AlwaysTraining(torch.nn.BatchNorm1d):
    def train(self, mode=True):
        return self

    def _get_name(self):
        return "BatchNorm1d"


class SGDThatForgets(torch.optim.SGD):
    def load_state_dict(self, state_dict):
        pass


SLICE = [
    *(f"ops:{name}" for name in ["sub", "max.reduction_with_dim", "linalg.eigh", "where", "einsum", "T", "float"]),
    *(f"ops:{name}" for name in ["__getitem__", "__rsub__", "empty_like", "uniform", "nn.functional.dropout", "abs"]),
    *("ops:nn.functional.triplet_margin_with_distance_loss", "ops:nn.functional.mish"),
    *("modules:nn.BatchNorm1d", "modules:nn.GRUCell", "modules:nn.LazyConv1d", "optimizers:Adam", "optimizers:LBFGS"),
]


@pytest.mark.parametrize("name", SLICE)
def test_pytorch_agrees_with_itself(name, alter):
    kind, entry = entry_named(name)
    report = judge(kind, entry, alter({}))
    assert (report.status, report.passed) == ("pass", report.cases), report.explain()
    # Agreement would be empty if the runner made both sides fail.
    first = next(iter(entry.cases()))
    assert len(list(first.program(Carrier(torch)))) >= 4


FAULTS = {
    "value": ("ops:sin", {"sin": lambda x: x.sin() * 1.000001}, "wrong", "result: mismatch in values"),
    "float32 value": ("ops:sin", {"sin": lambda x: x.sin() * (1.001 if x.itemsize == 4 else 1)}, "wrong", "float32"),
    "integer dtype": ("ops:sin", {"sin": lambda x: (x if x.requires_grad else x.double()).sin()}, "wrong", "dtype"),
    "gradient": ("ops:sin", {"sin": sine(lambda grad, x: grad * x.cos() * 1.01)}, "wrong", "gradient[0]"),
    "incoming gradient": ("ops:sin", {"sin": sine(lambda grad, x: x.cos())}, "wrong", "gradient[0]"),
    "second gradient": ("ops:sin", {"sin": sine(lambda g, x: g * x.detach().cos())}, "wrong", "second gradient"),
    "stray write": ("ops:sin", {"sin": sine_that_writes}, "wrong", "input after the call"),
    "crash": ("ops:sin", {"sin": refuse(KeyError("oops"))}, "wrong", "KeyError"),
    "warning": ("ops:sin", {"sin": sine_that_warns}, "wrong", "RuntimeWarning"),
    "graph": ("ops:sin", {"sin": lambda x: x.sin().clone()}, "graph differs", "CloneBackward0"),
    "view that copies": ("ops:t", {"t": lambda x: x.clone().t()}, "layout differs", "shares memory"),
    "strides": ("ops:mm", {"mm": lambda a, b: (b.T @ a.T).T}, "layout differs", "not contiguous"),
    "error type": ("ops:dot", {"dot": dot_with_value_error}, "wrong error", "ValueError"),
    "refusal": ("ops:sin", {"sin": refuse(NotImplementedError("no"))}, "unsupported", "NotImplementedError"),
    "one form": ("ops:sin", {"Tensor.sin_": None}, "unsupported", "Tensor.sin_ is missing"),
    "one dtype": ("ops:sin", {"bool": None}, "unsupported", "needs torch.bool"),
    "absent": ("ops:linalg.det", {"linalg": None}, "missing", "linalg.det"),
    "absent under a wrapper": ("ops:einsum", {"einsum": None}, "missing", "einsum"),
    "under a wrapper": ("ops:randn_like", {"randn_like": torch.rand_like}, "wrong", "values"),
    "initial weights": ("modules:nn.Linear", {"nn.Linear": LinearFromAnotherSeed}, "wrong", "initial state"),
    "eval": ("modules:nn.BatchNorm1d", {"nn.BatchNorm1d": AlwaysTraining}, "wrong", "train(False)"),
    "update": ("optimizers:Adam", {"optim.Adam": functools.partial(torch.optim.Adam, eps=1e-3)}, "wrong", "step 1"),
    "resume": ("optimizers:SGD", {"optim.SGD": SGDThatForgets}, "wrong", "step 4"),
}


@pytest.mark.parametrize(("name", "changes", "status", "phrase"), FAULTS.values(), ids=FAULTS)
def test_planted_fault_is_caught(name, changes, status, phrase, alter):
    report = judge(*entry_named(name), alter(changes))
    assert report.status == status, report.explain()
    assert phrase in report.explain(limit=10)


@pytest.mark.parametrize(("offset", "scale", "status"), [(1e3, 1.0, "pass"), (1e3, 1.01, "wrong"), (1e6, 1.0, "wrong")])
def test_only_float32_rounding_is_forgiven(offset, scale, status, alter):
    """PyTorch adds an offset and takes it away again, which loses digits; the engine does neither."""
    x = torch.linspace(-0.1, 0.1, 50)

    def program(carry):
        yield "result", record(carry.engine.add(carry(x), offset) - (offset if carry.engine is torch else 0))

    engine = alter({"add": lambda x, offset: x * scale})
    assert list(differences(*(next(program(Carrier(each)))[1] for each in (torch, engine))))
    assert judge("ops", Entry("sum", "", lambda: [Case("sum", str, program)]), engine).status == status


@pytest.mark.parametrize(
    ("sin", "when", "status"),
    [
        (lambda x: x.sin().clone(), "", "known"),
        (lambda x: x.sin().clone() * 2, "", "wrong"),
        (lambda x: x.sin().clone(), "some other sample", "stale"),
        (torch.sin, "", "stale"),
    ],
)
def test_known_difference_covers_only_what_it_names(sin, when, status, alter):
    listed = {"entries": ["ops:sin"], "aspects": ["graph"], "when": when, "pytorch": "", "engine": "", "why": ""}
    assert judge(*entry_named("ops:sin"), alter({"sin": sin}, [listed])).status == status


def with_indices(op, change):
    def altered(*args, **kwargs):
        result = op(*args, **kwargs)
        return result if result[0].is_floating_point() else type(result)((result[0], change(result[1])))

    return altered


@pytest.mark.parametrize("name", ["sort", "topk", "kthvalue", "mode"])
def test_the_difference_on_ties_does_not_cover_wrong_indices(name, alter):
    report = judge(
        *entry_named(f"ops:{name}"), alter({name: with_indices(getattr(torch, name), torch.zeros_like)}, DIFFERENCES)
    )
    assert report.status == "wrong" and "what the indices pick" in report.explain(), report.explain()


@pytest.mark.parametrize(("factor", "status"), [(1.001, "known"), (1.1, "wrong")])
def test_the_difference_in_lbfgs_is_bounded(factor, status, alter):
    class Misreporting(torch.optim.LBFGS):
        def state_dict(self):
            saved = deepcopy(super().state_dict())
            state = saved["state"][0]
            if state["n_iter"] > 8 and state["d"].dtype == torch.float32:  # from the fifth step on
                state["H_diag"] = state["H_diag"] * factor
            return saved

    report = judge(*entry_named("optimizers:LBFGS"), alter({"optim.LBFGS": Misreporting}, DIFFERENCES))
    assert report.status == status, report.explain()


def test_refusing_more_samples_departs_from_the_page(alter, tmp_path):
    kind, entry = entry_named("ops:nn.functional.conv2d")
    some = judge(kind, entry, alter({"int64": None}))
    every = judge(kind, entry, alter({"nn.functional.conv2d": refuse(NotImplementedError())}))
    table.write(tmp_path / "page.md", kind, [some])
    rows = table.read(tmp_path / "page.md", kind)
    assert some.status == every.status == "unsupported"
    assert table.agrees(some, rows) and not table.agrees(every, rows)


def test_carrying_keeps_strides_and_sharing():
    base = torch.arange(12.0).reshape(3, 4)
    originals = [base, base.T, base[1:, ::2], base[0].expand(2, 4), base[:0], base[1, 1]]
    copies = Carrier(torch)(originals)
    for original, copy in zip(originals, copies):
        assert copy.stride() == original.stride() and torch.equal(copy, original)
    copies[0].zero_()
    assert not copies[2].any() and base.any()


def test_names_select_variants_and_globs():
    chosen = command.select([entry.name for entry in ops.entries()], ["max", "relu", "linalg.cholesky*"])
    assert set(chosen) == {
        *("max.binary", "max.reduction_with_dim", "max.reduction_no_dim", "nn.functional.relu"),
        *("linalg.cholesky", "linalg.cholesky_ex"),
    }


def test_exit_status(alter, capsys):
    alter({"cos": torch.sin})
    assert main(["ops", "--engine", "altered", "sin"]) == 0
    assert main(["--engine", "altered", "ops", "cos"]) == 1
    assert "torch.cos(<float64" in capsys.readouterr().out
    assert main(["ops", "sinn"]) == 2
    assert "the closest are sin" in capsys.readouterr().err


def test_table_keeps_the_other_sections(alter, tmp_path):
    engine, page = alter({"cos": torch.sin, "linalg": None}), tmp_path / "page.md"
    table.write(page, "ops", [judge(*entry_named("ops:tan"), engine)])
    table.write(page, "modules", [judge(*entry_named("modules:nn.Tanh"), engine)])
    table.write(page, "ops", [judge(*entry_named(f"ops:{name}"), engine) for name in ("sin", "cos", "linalg.det")])
    assert {name: status for name, (status, _) in table.read(page, "ops").items()} == {"sin": "pass", "cos": "wrong"}
    assert table.read(page, "modules")["nn.Tanh"][0] == "pass"
    assert "Missing: `linalg.det`." in page.read_text()


def test_importing_the_samples_leaves_other_tests_alone():
    assert not torch.backends.flags_frozen()
    assert hypothesis.settings.get_current_profile_name() not in ("dev", "pytorch_ci")


def test_a_small_engine_is_told_up_front_what_the_samples_need(capsys):
    assert main(["ops", "add", "--engine", "tests.small_engines.arrays"]) == 2
    assert "lacks from_numpy" in capsys.readouterr().err
