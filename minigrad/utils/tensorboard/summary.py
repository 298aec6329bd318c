"""Turns tensors into summaries. Each is a dict with the fields of TensorBoard's message ``Summary.Value``."""

from __future__ import annotations

import io
import itertools
import wave
from typing import Any

import numpy as np

from minigrad._tensor import Tensor
from minigrad.compat.extras import import_extra
from minigrad.core import dtypes
from minigrad.kernels import Array

Fields = dict[str, Any]

# The default bins of a histogram: each is a tenth wider than the last, from 1e-12 to 1e20 on both sides of 0.
_EDGES = list(itertools.accumulate([1e-12] + [1.1] * 773, float.__mul__))
DEFAULT_BINS = [-edge for edge in reversed(_EDGES)] + [0, *_EDGES]


def library(module: str) -> Any:
    """A module of TensorBoard's."""
    return import_extra(f"tensorboard.{module}", "tensorboard")


def as_array(value: Any) -> Array:
    """A tensor, an array or a number, as an array."""
    if isinstance(value, Tensor):
        return (value.float() if value.dtype is dtypes.bfloat16 else value).numpy(force=True)
    if isinstance(value, np.ndarray) or np.isscalar(value):
        return np.atleast_1d(value)
    raise NotImplementedError(f"Got {type(value)}, but numpy array or torch tensor are expected.")


def _for_plugin(plugin: str, tag: str, array: Array, content: bytes = b"") -> Fields:
    tensor = library("util.tensor_util").make_tensor_proto(array)
    return {"tag": tag, "tensor": tensor, "metadata": {"plugin_data": {"plugin_name": plugin, "content": content}}}


def scalar(tag: str, value: Any, new_style: bool = False, double_precision: bool = False) -> Fields:
    """One number."""
    array = as_array(value)
    if array.size != 1:
        raise AssertionError(f"Tensor should contain one element (0 dimensions). Was given size: {array.size}")
    if new_style:
        return _for_plugin("scalars", tag, np.array(array.item(), np.float64 if double_precision else np.float32))
    return {"tag": tag, "simple_value": float(array.item())}


def tensor(tag: str, values: Any) -> Fields:
    """A whole tensor."""
    return _for_plugin("tensor", tag, as_array(values))


def text(tag: str, string: str) -> Fields:
    """Text, which TensorBoard shows as Markdown."""
    return _for_plugin("text", f"{tag}/text_summary", np.array([string.encode()], object))


def histogram(tag: str, values: Any, bins: Any, max_bins: int | None = None) -> Fields:
    """The counts from the first bin that holds a value to the last, after an empty one that marks where they start."""
    flat = as_array(values).astype(float).ravel()
    if not flat.size:
        raise ValueError("The input has no element.")
    counts, edges = np.histogram(flat, DEFAULT_BINS if isinstance(bins, str) and bins == "tensorflow" else bins)
    if max_bins is not None and len(counts) > max_bins:
        starts = np.arange(0, len(counts), len(counts) // max_bins)
        counts, edges = np.add.reduceat(counts, starts), np.append(edges[starts], edges[-1])
    (used,) = counts.nonzero()
    if not used.size:
        raise ValueError("The histogram is empty: no value lies within its bins.")
    kept, limits = [0, *counts[used[0] : used[-1] + 1]], edges[used[0] : used[-1] + 2]
    totals = {"min": flat.min(), "max": flat.max(), "num": flat.size, "sum": flat.sum(), "sum_squares": flat @ flat}
    return {"tag": tag, "histo": {**totals, "bucket_limit": limits, "bucket": kept}}


def picture(images: Any, dataformats: str, columns: int = 8, rows: int | None = None) -> Any:
    """One image, or a batch laid out in a grid, as a PIL image. Floats run from 0 to 1, and uint8 from 0 to 255."""
    data, dims = as_array(images), dataformats.upper()
    if len(set(dims)) != data.ndim or len(dims) != data.ndim or not {*"HW"} <= {*dims} <= {*"NCHW"}:
        raise AssertionError(
            f"size of input tensor and input format are different. tensor shape: {data.shape}, input_format: {dims}"
        )
    absent = "".join(dim for dim in "NHWC" if dim not in dims)
    data = data.reshape(data.shape + (1,) * len(absent)).transpose([(dims + absent).index(dim) for dim in "NHWC"])
    if data.dtype != np.uint8:
        data = np.nan_to_num(data.astype(np.float32) * 255).clip(0, 255).astype(np.uint8)
    count, height, width, channels = data.shape
    columns = min(columns, count)
    cells = np.zeros((rows or -(-count // columns), columns, height, width, 3 if channels == 1 else channels), np.uint8)
    cells.reshape(-1, *cells.shape[2:])[:count] = data
    grid = cells.swapaxes(1, 2).reshape(-1, columns * width, cells.shape[-1])
    return import_extra("PIL.Image", "tensorboard").fromarray(grid)


def image(tag: str, images: Any, dataformats: str) -> Fields:
    """A `picture`, as a PNG."""
    made, file = picture(images, dataformats), io.BytesIO()
    made.save(file, "PNG")
    sizes = {"height": made.height, "width": made.width, "colorspace": len(made.getbands())}
    return {"tag": tag, "image": {**sizes, "encoded_image_string": file.getvalue()}}


def drawn(figure: Any, close: bool) -> Array:
    """The pixels of a matplotlib figure, as (height, width, 3)."""
    from matplotlib import pyplot
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    if close:
        pyplot.close(figure)
    return np.array(canvas.buffer_rgba())[..., :3]


def audio(tag: str, sound: Any, sample_rate: int) -> Fields:
    """One channel of samples between -1 and 1, as a WAV."""
    samples, file = as_array(sound).squeeze(), io.BytesIO()
    if samples.ndim != 1:
        raise AssertionError("input tensor should be 1 dimensional.")
    with wave.open(file, "wb") as out:
        out.setparams((1, 2, sample_rate, len(samples), "NONE", ""))
        out.writeframes((samples.clip(-1, 1) * 32767).astype("<i2").tobytes())
    sizes = {"sample_rate": sample_rate, "num_channels": 1, "length_frames": len(samples)}
    return {"tag": tag, "audio": {**sizes, "encoded_audio_string": file.getvalue(), "content_type": "audio/wav"}}


def pr_curve(tag: str, labels: Any, predictions: Any, thresholds: int, weights: Any) -> Fields:
    """At each threshold: the true and false positives, the true and false negatives, precision and recall."""
    thresholds, truth = min(thresholds, 127), as_array(labels).astype(float)
    buckets, weights = np.floor(as_array(predictions) * (thresholds - 1)), 1 if weights is None else as_array(weights)
    hits, false_alarms = (
        np.histogram(buckets, thresholds, (0, thresholds - 1), weights=share * weights)[0][::-1].cumsum()[::-1]
        for share in (truth, 1 - truth)
    )
    counts = [hits, false_alarms, false_alarms[0] - false_alarms, hits[0] - hits]
    shares = [hits / np.maximum(total, 1e-7) for total in (hits + false_alarms, hits[0])]
    content = library("plugins.pr_curve.plugin_data_pb2").PrCurvePluginData(num_thresholds=thresholds)
    return _for_plugin("pr_curves", tag, np.array(counts + shares, np.float32), content.SerializeToString())


def hparams(settings: dict[str, Any], metrics: dict[str, Any], choices: dict[str, list[Any]]) -> list[Fields]:
    """What a run was given and which scalars measure it, in the three summaries that the HParams page reads."""
    infos, values = [], {}
    for name, value in settings.items():
        if value is not None:
            kind, values[name] = _hparam_value(value)
            domain = {"values": [_hparam_value(each)[1] for each in choices[name]]} if name in choices else None
            infos.append({"name": name, "type": kind, "domain_discrete": domain})
    parts = {
        "experiment": {"hparam_infos": infos, "metric_infos": [{"name": {"tag": tag}} for tag in metrics]},
        "session_start_info": {"hparams": values},
        "session_end_info": {"status": "STATUS_SUCCESS"},
    }
    message = library("plugins.hparams.plugin_data_pb2").HParamsPluginData
    describe = library("plugins.hparams.metadata").create_summary_metadata
    return [{"tag": f"_hparams_/{name}", "metadata": describe(message(**{name: part}))} for name, part in parts.items()]


def _hparam_value(value: Any) -> tuple[str, Fields]:
    if isinstance(value, str):
        return "DATA_TYPE_STRING", {"string_value": value}
    if isinstance(value, int | float | np.number | Tensor):
        return "DATA_TYPE_FLOAT64", {"number_value": float(as_array(value).flat[0])}
    raise ValueError("value should be one of int, float, str, bool, or torch.Tensor")
