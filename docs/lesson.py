"""After editing lesson.md, run this: it draws the page's pictures with the page's own code, and writes the notebook."""

import re
from pathlib import Path

import jupytext

HERE = Path(__file__).parent


def made():
    """The text of each file that follows from the lesson."""
    page = (HERE / "lesson.md").read_text("utf-8")
    files, namespace = {}, {}
    for code, picture in re.findall(r"^```python\n(.*?)\n```\n(?:\n!\[[^]]*\]\((.*?)\))?", page, re.S | re.M):
        if picture:
            code, _, last = code.rpartition("\n")
        exec(code, namespace)
        if picture:
            files[HERE / picture] = eval(last, namespace)._repr_svg_()
    notebook = jupytext.reads(re.sub(r"\n!\[[^]]*\]\(.*?\)\n|```text\n.*?```\n\n", "", page, flags=re.S), "md")
    notebook.metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
    return files | {HERE / "lesson.ipynb": jupytext.writes(notebook, "ipynb") + "\n"}


if __name__ == "__main__":
    for path, text in made().items():
        path.write_text(text, "utf-8")
