"""``python -m playground.build``: writes the site to out/playground. `make playground-site` fetches its parts first."""

from __future__ import annotations

import hashlib
import json
import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path

from playground.documents import ROOT, documents

HERE = ROOT / "playground"
MODULES = HERE / "node_modules"
WHEELS = ROOT / ".venv-playground/wasm"
SITE = ROOT / "out/playground"
PYODIDE = ["pyodide.asm.wasm", "python_stdlib.zip", "pyodide-lock.json", "pyodide.mjs", "pyodide.asm.mjs"]


def _pack_python(archive: Path) -> None:
    """With no dates inside, so that the same source gives the same bytes."""
    files = [path for package in ("minigrad", "reference") for path in (ROOT / package).rglob("*") if path.is_file()]
    with zipfile.ZipFile(archive, "w") as packed:
        for path in sorted([*files, HERE / "__init__.py", HERE / "session.py"]):
            if "__pycache__" not in path.parts:
                entry = zipfile.ZipInfo(path.relative_to(ROOT).as_posix())
                packed.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED)


def _licences() -> str:
    notices = [
        f"minigrad\n\n{(ROOT / 'LICENSE').read_text('utf-8')}",
        *(f"{path.name}: its licence is inside it.\n" for path in sorted(WHEELS.glob("*.whl"))),
    ]
    for folder, package in json.loads((HERE / "package-lock.json").read_text("utf-8"))["packages"].items():
        if folder and not package.get("dev") and (HERE / folder).exists():
            about = json.loads((HERE / folder / "package.json").read_text("utf-8"))
            texts = [path.read_text("utf-8") for path in (HERE / folder).glob("LICENSE*")] or [
                about.get("homepage", "")
            ]
            notices.append(f"{about['name']} {about['version']} ({about['license']})\n\n{''.join(texts)}\n")
    return f"\n{'-' * 80}\n".join(notices)


def _bundle(entry: str, folder: Path) -> None:
    options = ["--bundle", "--minify", "--format=esm", "--log-level=warning", f"--outdir={folder}"]
    subprocess.run([MODULES / ".bin/esbuild", HERE / "web" / entry, *options], check=True)


def _write_assets(folder: Path) -> None:
    for path in [*WHEELS.glob("*.whl"), *(MODULES / "pyodide" / name for name in PYODIDE)]:
        shutil.copyfile(path, folder / path.name)
    _pack_python(folder / "minigrad.zip")
    _bundle("worker.js", folder)
    sizes = {path.name: path.stat().st_size for path in sorted(folder.iterdir())}
    (ROOT / "build").mkdir(exist_ok=True)
    (ROOT / "build/playground.json").write_text(json.dumps({"sizes": sizes, "documents": documents()}), "utf-8")
    _bundle("page.js", folder)


def build() -> None:
    """All but the page goes in a folder named by its contents, so that no browser mixes two versions from its cache."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "assets")
        folder.mkdir()
        _write_assets(folder)
        version = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(folder.iterdir()))).hexdigest()[:10]
        if SITE.exists():
            shutil.rmtree(SITE)
        shutil.copytree(folder, SITE / version)
    (SITE / "index.html").write_text((HERE / "web/index.html").read_text("utf-8").replace("$assets", version), "utf-8")
    (SITE / "licences.txt").write_text(_licences(), "utf-8")
    size = sum(path.stat().st_size for path in SITE.rglob("*"))
    print(f"Built {SITE.relative_to(ROOT)} ({size / 1e6:.0f} MB)")


if __name__ == "__main__":
    build()
