"""``torch.hub``: downloading weights into the cache that PyTorch uses, so that neither fetches them twice."""

from __future__ import annotations

import hashlib
import os
import re
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlparse
from urllib.request import Request, urlopen

from minigrad.compat.missing import lazy_names
from minigrad.serialization import load as _load_checkpoint

HASH_REGEX = re.compile(r"-([a-f0-9]*)\.")  # as in resnet18-f37072fd.pth
_chosen_dir: str | None = None


def _get_torch_home() -> str:
    caches = os.environ.get("XDG_CACHE_HOME", "~/.cache")
    return os.path.expanduser(os.environ.get("TORCH_HOME", os.path.join(caches, "torch")))


def get_dir() -> str:
    """The cache: what `set_dir` was given, or ``hub`` in $TORCH_HOME, which is ``~/.cache/torch`` by default."""
    return os.path.join(_get_torch_home(), "hub") if _chosen_dir is None else _chosen_dir


def set_dir(d: str | os.PathLike[str]) -> None:
    """Keep downloads in the folder `d`."""
    global _chosen_dir
    _chosen_dir = os.path.expanduser(d)


def tqdm(*args: Any, **kwargs: Any) -> Any:
    """A progress bar. torchvision imports this name even when it downloads nothing, so tqdm loads only here."""
    try:
        from tqdm import tqdm as bar
    except ImportError:
        raise ImportError("Downloads need minigrad's `hub` extra, which is tqdm: pip install tqdm") from None
    return bar(*args, **kwargs)


def download_url_to_file(
    url: str, dst: str | os.PathLike[str], hash_prefix: str | None = None, progress: bool = True
) -> None:
    """Save what is at `url` as `dst`, which appears only when it is whole and its SHA-256 starts with `hash_prefix`."""
    target, digest, received = Path(dst).expanduser(), hashlib.sha256(), 0
    with (
        urlopen(Request(url, headers={"User-Agent": "torch.hub"})) as response,
        tempfile.TemporaryDirectory(suffix=".partial", dir=target.parent) as folder,
    ):
        size = int(response.headers.get("Content-Length", 0)) or None
        partial = Path(folder, target.name)
        with (
            tqdm(total=size, disable=not progress, unit="B", unit_scale=True, unit_divisor=1024) as bar,
            partial.open("wb") as file,
        ):
            while chunk := response.read(2**17):
                received += file.write(chunk)
                digest.update(chunk)
                bar.update(len(chunk))
        if size is not None and received < size:
            raise RuntimeError(f"The download of {url} broke off after {received} of {size} bytes. Try again.")
        if hash_prefix is not None and not digest.hexdigest().startswith(hash_prefix):
            raise RuntimeError(f'invalid hash value (expected "{hash_prefix}", got "{digest.hexdigest()}")')
        partial.replace(target)


def load_state_dict_from_url(
    url: str,
    model_dir: str | os.PathLike[str] | None = None,
    map_location: Any = None,
    progress: bool = True,
    check_hash: bool = False,
    file_name: str | None = None,
    weights_only: bool = False,
) -> dict[str, Any]:
    """Load the checkpoint at `url`, from the cache if it is there.

    With `check_hash`, a file named like ``name-f37072fd.pth`` must have a SHA-256 that starts with those digits.
    """
    folder = os.path.join(get_dir(), "checkpoints") if model_dir is None else model_dir
    name = os.path.basename(urlparse(url).path) if file_name is None else file_name
    if not name:
        raise ValueError(f"{url} does not end in the name of a file. Pass file_name.")
    path = os.path.join(folder, name)
    if not os.path.exists(path):
        os.makedirs(folder, exist_ok=True)
        sys.stdout.write(f'Downloading: "{url}" to {path}\n')
        digits = HASH_REGEX.search(name) if check_hash else None
        download_url_to_file(url, path, digits[1] if digits else None, progress)
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if len(members := archive.namelist()) == 1:  # a checkpoint that was zipped, not one that is a zip
                with archive.open(members[0]) as member:
                    return _load_checkpoint(member, map_location, weights_only=weights_only)
    return _load_checkpoint(path, map_location, weights_only=weights_only)


if not TYPE_CHECKING:
    __getattr__ = lazy_names(__name__)
