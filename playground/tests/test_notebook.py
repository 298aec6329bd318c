"""The lesson's notebook, run from its menu in Jupyter."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time

from playwright.sync_api import expect

from playground.documents import ROOT


def test_the_notebook_runs_in_jupyter(browser, tmp_path):
    shutil.copy(ROOT / "docs/lesson.ipynb", tmp_path)
    token = secrets.token_hex()
    folders = dict.fromkeys(
        ["JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR", "JUPYTER_CONFIG_DIR", "IPYTHONDIR"], str(tmp_path)
    )
    environment = os.environ | folders | {"JUPYTER_TOKEN": token, "PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-m", "notebook", "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"]
    server = subprocess.Popen(command, cwd=tmp_path, env=environment)
    try:
        while not list(tmp_path.glob("jpserver-*-open.html")):
            assert server.poll() is None
            time.sleep(0.2)
        url = json.loads(next(tmp_path.glob("jpserver-*.json")).read_text())["url"]
        with browser.new_context(viewport={"width": 1100, "height": 900}) as context:
            page = context.new_page()
            # Jupyter drops a request to run that comes before it has its kernel.
            with page.expect_websocket(lambda socket: "/api/kernels/" in socket.url, timeout=120_000):
                page.goto(f"{url}notebooks/lesson.ipynb?token={token}", timeout=120_000)
            expect(page.locator(".jp-Toolbar-kernelName")).to_contain_text("Python 3")
            expect(page.locator(".jp-Notebook-ExecutionIndicator[data-status=idle]")).to_be_attached()
            page.get_by_role("menuitem", name="Run", exact=True).click()
            page.get_by_role("menu").get_by_text("Run All Cells", exact=True).click()
            outputs = page.locator(".jp-OutputArea-output")
            expect(outputs.filter(has_text="Not yet")).to_have_count(5)
            expect(outputs.filter(has_text="w 0.98, b 0.01, loss 0.042")).to_have_count(4)
            expect(outputs.locator("img")).to_have_count(4)
            expect(page.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)
            graph = outputs.locator("iframe").first
            graph.scroll_into_view_if_needed()
            graph.content_frame.get_by_role("button", name="Step through it").click()
            graph.content_frame.get_by_role("button", name="Next").click()
            expect(graph.content_frame.locator(".box.working")).to_contain_text("sin")
            page.screenshot(path=tmp_path / "jupyter.png")
    finally:
        server.terminate()
        server.wait()
