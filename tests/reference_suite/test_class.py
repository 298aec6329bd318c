"""`grade` on a folder of submissions: one table, a rubric, and four kinds of file."""

import csv
import json
from xml.etree import ElementTree

import pytest

from reference.__main__ import main
from tests.reference_suite.test_grade import TEACHING, edited

SUBMISSIONS = {
    "007.py": TEACHING,
    "=1+1 <b>[red].py": edited(TEACHING, "math.tanh(self.value)", "getattr(self, '<script>\\x1b')"),
    "Zoë/engine.py": "from helper import *\ndel Tensor.exp",
    "Zoë/helper.py": TEACHING,
    "empty/notes.txt": "",
    "hangs.py": "while True: pass",
    "random.py": TEACHING,
    "rich/__init__.py": "from .inner import *",  # not the installed package of that name
    "rich/inner.py": TEACHING,
}


def test_a_class_is_graded_by_a_rubric(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    for name, source in SUBMISSIONS.items():
        (tmp_path / "class" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "class" / name).write_text(source)
    (tmp_path / "rubric.toml").write_text('[level1]\naddition = 1\ntanh = 2\n"ex?" = 0.5', "utf-8-sig")
    files = [word for kind in ("csv", "json", "junit", "html") for word in (f"--{kind}", f"out.{kind}")]
    assert main(["grade", "class", "--rubric", "rubric.toml", "--timeout", "2", *files]) == 1
    assert "=1+1 <b>[red]" in capsys.readouterr().out

    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    points = {"'007": 3.5, "'=1+1 <b>[red]": 1.5, "Zoë": 3, "empty": 0, "hangs": 0, "random": 3.5, "rich": 3.5}
    assert {row["submission"]: float(row["points"]) for row in rows} == points
    assert "still running after 2 s" in rows[4]["summary"] and rows[1]["tanh (level 1)"] == "0.0"
    assert [report["status"] for report in json.loads((tmp_path / "out.json").read_text())] == [0, 1, 1, 2, 2, 0, 0]
    suites = ElementTree.parse(tmp_path / "out.junit").getroot()
    assert [suite.get("failures") + suite.get("errors") for suite in suites] == [
        "00",
        "10",
        "10",
        "01",
        "01",
        "00",
        "00",
    ]
    page = (tmp_path / "out.html").read_text("utf-8")
    assert "&lt;script&gt;" in page and "<script" not in page and "<b>" not in page


@pytest.mark.parametrize(
    ("rubric", "message"),
    [
        ("[level1]\nadition = 1", "try 'addition'"),
        ("[level1]\naddition = -1", "0 or more"),
        ("addition = 1", "[level1]"),
        ("[level1", "cannot read"),
        ("", "no points"),
    ],
)
def test_a_bad_rubric_is_explained(tmp_path, capsys, rubric, message):
    (tmp_path / "rubric.toml").write_text(rubric)
    assert main(["grade", "--rubric", str(tmp_path / "rubric.toml")]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["."], "no submissions"), (["absent.py"], "no such file"), (["--csv", "mine.py"], "no .py file")],
)
def test_bad_paths_are_explained(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert main(["grade", *arguments]) == 2
    assert message in capsys.readouterr().err
