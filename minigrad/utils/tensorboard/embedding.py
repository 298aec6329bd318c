"""The files that TensorBoard's projector reads: the vectors, their labels and thumbnails, and an index of them all."""

from __future__ import annotations

import importlib
import math
import re
from pathlib import Path
from typing import Any

from minigrad.utils.tensorboard.summary import as_array, library, picture


def write_embedding(folder: Path, tag: str, step: int, vectors: Any, labels: Any, header: Any, images: Any) -> None:
    """Add one set of vectors to the index in `folder`, in place of any with the same tag and step."""
    vectors = as_array(vectors)
    if vectors.ndim != 2:
        raise AssertionError("mat should be 2D, where mat.size(0) is the number of data points")
    for name, given in (("labels", labels), ("images", images)):
        if given is not None and len(given) != len(vectors):
            raise AssertionError(f"#{name} should equal with #data points")
    if labels is not None and header is not None and len(header) != len(labels[0]):
        raise AssertionError("len of header must be equal to the number of columns in metadata")

    inner = f"{step:05}/" + re.sub(r"[%/\\]|^\.", lambda found: f"%{ord(found[0]):02x}", tag)
    entry: dict[str, Any] = {"tensor_name": f"{tag}:{step:05}", "tensor_path": f"{inner}/tensors.tsv"}
    (folder / inner).mkdir(parents=True, exist_ok=True)
    _write_rows(folder / entry["tensor_path"], (row.tolist() for row in vectors))
    if labels is not None:
        entry["metadata_path"] = f"{inner}/metadata.tsv"
        _write_rows(folder / entry["metadata_path"], [header, *labels] if header else [[label] for label in labels])
    if images is not None:
        side = math.ceil(math.sqrt(len(images)))
        entry["sprite"] = {"image_path": f"{inner}/sprite.png", "single_image_dim": images.shape[:1:-1]}
        picture(images, "NCHW", side, side).save(folder / entry["sprite"]["image_path"])

    config, index = library("plugins.projector.projector_config_pb2").ProjectorConfig, folder / "projector_config.pbtxt"
    text_format = importlib.import_module("google.protobuf.text_format")
    earlier = text_format.Parse(index.read_text("utf-8") if index.exists() else "", config()).embeddings
    kept = [each for each in earlier if each.tensor_name != entry["tensor_name"]]
    index.write_text(text_format.MessageToString(config(embeddings=[*kept, entry])), "utf-8")


def _write_rows(path: Path, rows: Any) -> None:
    """The projector knows no quoting, so a tab or line break inside a label becomes a space."""
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines("\t".join(str(cell).translate(_TO_SPACES) for cell in row) + "\n" for row in rows)


_TO_SPACES = str.maketrans("\t\r\n", "   ")
