"""Downloads, from a server on this machine."""

import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.error import HTTPError

import pytest
import torch

from minigrad import hub

torch.save({"weight": torch.arange(5.0)}, buffer := io.BytesIO())
WEIGHTS = buffer.getvalue()
NAME = f"model-{hashlib.sha256(WEIGHTS).hexdigest()[:8]}.pth"
with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
    archive.writestr("model.pth", WEIGHTS)
FILES = {NAME: WEIGHTS, "model-0123abcd.pth": WEIGHTS, "cut.pth": WEIGHTS, "model.zip": buffer.getvalue()}


class Files(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        name = self.path[1:].partition("?")[0]
        if name not in FILES:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(FILES[name])))
        self.end_headers()
        self.wfile.write(FILES[name][: 100 if name == "cut.pth" else None])

    def log_message(self, *args):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "mon cache é"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Files) as server:
        server.url, server.requests = f"http://127.0.0.1:{server.server_port}", 0
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_weights_are_fetched_once_for_both_engines(server, capsys):
    for engine in hub, hub, torch.hub:
        loaded = engine.load_state_dict_from_url(f"{server.url}/{NAME}?raw=1", check_hash=True)
        assert loaded["weight"].tolist() == [0, 1, 2, 3, 4]
    printed = capsys.readouterr()
    assert server.requests == printed.out.count("Downloading") == 1 and "100%" in printed.err


@pytest.mark.parametrize(
    ("name", "error", "words"),
    [
        ("model-0123abcd.pth", RuntimeError, "invalid hash value"),
        ("cut.pth", RuntimeError, "broke off after 100"),
        ("absent.pth", HTTPError, "404"),
        ("", ValueError, "file_name"),
    ],
)
def test_a_failed_download_leaves_no_file(server, tmp_path, name, error, words):
    with pytest.raises(error, match=words):
        hub.load_state_dict_from_url(f"{server.url}/{name}", tmp_path, check_hash=True)
    assert not list(tmp_path.iterdir())


def test_a_failed_download_keeps_the_old_file(server, tmp_path):
    (tmp_path / "old").write_text("kept")
    with pytest.raises(RuntimeError):
        hub.download_url_to_file(f"{server.url}/{NAME}", tmp_path / "old", "00000000")
    assert (tmp_path / "old").read_text() == "kept"


def test_a_zipped_checkpoint_in_a_chosen_folder(server, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(hub, "_chosen_dir", None)
    hub.set_dir(tmp_path)
    assert hub.load_state_dict_from_url(f"{server.url}/model.zip", progress=False, file_name="a")["weight"].sum() == 10
    assert (tmp_path / "checkpoints" / "a").exists() and not capsys.readouterr().err
