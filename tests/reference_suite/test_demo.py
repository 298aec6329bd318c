"""``python -m reference``: its command line, worked examples, torchviz graphs and gallery."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import torch

import minigrad
from reference import __main__ as cli, drawing
from reference.core.engines import CannotCompare, load
from reference.core.known import known_differences
from reference.demo import graphs
from reference.demo.programs import EXPRESSIONS, PROGRAMS, REGRESSIONS

ROOT = Path(__file__).parents[2]


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


@pytest.mark.parametrize(
    ("program", "quantity", "value"),
    [
        ("sin((a + b) * 2)", "d/da", 2 * np.cos(10)),
        ("(5 - x) * (6 / x) + 2**x", "d/dx", -3 - 4.5 + 4 * np.log(2)),
        ("x ** y", "d/dy", 8 * np.log(2)),
        ("mean squared error", "value", 25),
        ("2x^2", "slope at 3", 12),
        ("B: autograd", "slope", 41.65),
        ("B: autograd", "intercept", 0.172),
    ],
)
def test_worked_example_gives_the_known_answer(program, quantity, value):
    assert PROGRAMS[program](minigrad)[quantity].item() == pytest.approx(value, rel=5e-4)


def test_the_four_ways_to_a_gradient_fit_the_same_line():
    results = [run(minigrad) for name, run in REGRESSIONS.items() if name.startswith("A")]
    differenced, *exact = (result["history"].numpy() for result in results)
    assert len(exact) == 3 and differenced.shape == (301, 3)
    for history in exact:
        np.testing.assert_allclose(history, exact[0], atol=1e-12)
    np.testing.assert_allclose(differenced, exact[0], atol=1e-3)
    best = np.polyfit(results[0]["x"].numpy(), results[0]["y"].numpy(), 1)
    np.testing.assert_allclose(exact[0][-1, 1:], best, atol=0.02)


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_torchviz_draws_the_same_labels_and_edges(name):
    expected, actual = (graphs.draw(EXPRESSIONS[name][1], engine).source for engine in (torch, minigrad))
    assert actual == expected
    assert "AccumulateGrad" in actual and not re.search(r"\d{6}", actual)


def test_torchviz_sees_only_its_own_engine():
    assert graphs.torchviz_for(minigrad).torch is minigrad
    assert graphs.torchviz_for(minigrad).Variable is minigrad.autograd.Variable
    assert graphs.torchviz_for(torch).Variable is torch.autograd.Variable


def test_main_job_matches_and_redraws_the_gallery(tmp_path, capsys):
    out, redrawn, gallery = tmp_path / "mes résultats" / "1", tmp_path / "gallery", ROOT / "graphs"
    assert cli.main(["--out", str(out)]) == 0
    printed = capsys.readouterr().out
    assert "41.65" in printed and str(out) in printed

    assert runpy.run_path(gallery / "render.py")["render"](redrawn) == []
    assert {path.name for path in redrawn.iterdir()} == {
        p.name for p in gallery.iterdir() if p.suffix in (".svg", ".png")
    }
    for path in out.iterdir():
        assert path.read_bytes() == (redrawn / path.name).read_bytes()
    # Positions depend on the fonts installed, so the committed pictures are compared by their words.
    for name in EXPRESSIONS:
        assert texts((redrawn / f"{name}.svg").read_bytes()) == texts((gallery / f"{name}.svg").read_bytes())


def test_main_job_reports_each_kind_of_mismatch(alter, tmp_path, capsys, monkeypatch):
    for name in list(REGRESSIONS)[1:]:  # the slow ones add nothing here
        monkeypatch.delitem(PROGRAMS, name)
    alter({"sin": lambda x: x.sin().clone(), "tanh": torch.sigmoid, "from_numpy": None})
    assert cli.main(["--engine", "altered", "--out", str(tmp_path)]) == 1
    printed = capsys.readouterr().out
    for phrase in ("mismatch in graph", "mismatch in values", "raises AttributeError", "the drawings differ"):
        assert phrase in printed


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [(["--engine", "no_such_engine"], "no engine named 'no_such_engine'"), (["--out", __file__], "cannot write")],
)
def test_main_job_says_why_it_cannot_run(arguments, phrase, capsys):
    assert cli.main(arguments) == 2
    assert phrase in capsys.readouterr().err


@pytest.mark.parametrize("command", [[], *([name] for name in cli.COMMANDS)], ids=str)
def test_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        cli.main([*command, "--help"])
    assert "--engine MODULE" in capsys.readouterr().out


def test_without_the_extra_one_line_says_what_to_install():
    program = "import sys, runpy; sys.modules['torch'] = None; runpy.run_module('reference', run_name='__main__')"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 2
    assert len(done.stderr.splitlines()) == 1 and '".[reference]"' in done.stderr


def test_another_pytorch_is_mentioned_once(monkeypatch, capsys):
    monkeypatch.setattr(cli, "TORCH_VERSION", "1.0.0")
    assert cli.main(["ops", "--engine", "torch", "sin"]) == 0
    assert capsys.readouterr().err.count("written for PyTorch 1.0.0") == 1


def test_a_broken_engine_is_told_from_an_absent_one(tmp_path, monkeypatch):
    (tmp_path / "broken_engine.py").write_text("import something_it_needs")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(CannotCompare, match="failed: ModuleNotFoundError.*something_it_needs"):
        load("broken_engine")
    assert known_differences("math") == []


def test_labels_with_empty_lines_are_drawn():
    """In another process, with freed memory poisoned: Graphviz crashes on these unless they are padded."""
    dot = r'digraph { label=t; subgraph cluster { label=u; a [label="\n x"]; b [label="\n\n\"<y>\\n"]; a -> b } }'
    program = "import sys; from reference import drawing; sys.stdout.buffer.write(drawing.render(sys.argv[1]))"
    environment = os.environ | {"MALLOC_PERTURB_": "85"}
    done = subprocess.run([sys.executable, "-c", program, dot], capture_output=True, env=environment)
    assert (done.returncode, done.stderr) == (0, b"")
    assert r'"<y>\n' in texts(done.stdout)
    assert drawing.inline_svg(dot).startswith("<svg")


def test_regression_example_prints_the_same_with_the_import_swapped(capsys):
    source = (ROOT / "examples" / "linear_regression.py").read_text()
    printed = []
    for line in ("import torch", "import minigrad as torch"):
        exec(source.replace("import torch", line), {})
        printed.append(capsys.readouterr().out)
    assert printed[0] == printed[1] and "grad_fn=<MeanBackward0>" in printed[0]
