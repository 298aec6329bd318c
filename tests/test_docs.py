"""The code in the docs runs and prints what it says, and their links lead somewhere."""

import re
import runpy
from pathlib import Path
from xml.etree import ElementTree

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def code_of(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE))


@pytest.mark.parametrize("page", [page for page in PAGES if code_of(page)], ids=lambda page: page.name)
def test_code_prints_what_its_comments_say(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "page.py"
    script.write_text(code_of(page), "utf-8")
    for name, value in runpy.run_path(str(script)).items():
        if name.startswith("test_"):
            value()
    printed = iter(capsys.readouterr().out.splitlines())
    for promised in re.findall(r"^print\(.*\)  # (.*)$", code_of(page), re.MULTILINE):
        assert any(line.startswith(promised) for line in printed), promised


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_notebook_and_the_pictures_are_the_lessons():
    """After editing the lesson, or the way that `viz` draws, run `python docs/lesson.py`."""
    for path, text in runpy.run_path(str(ROOT / "docs/lesson.py"))["made"]().items():
        assert words(path.read_text("utf-8")) == words(text), path.name


def words(text):
    """Without a picture's markup, whose coordinates may round either way."""
    return ElementTree.tostring(ElementTree.fromstring(text), "unicode", method="text") if text[0] == "<" else text


def test_the_table_of_differences_is_current():
    """After editing the list, run `python docs/differences.py`."""
    script = runpy.run_path(str(ROOT / "docs/differences.py"))
    assert script["PAGE"].read_text("utf-8") == script["rewritten"]()
