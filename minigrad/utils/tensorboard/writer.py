"""`SummaryWriter`: it keeps an event file open for each run folder, and writes summaries to them."""

from __future__ import annotations

import os
import platform
import time
import weakref
from pathlib import Path
from typing import Any, Self

import numpy as np

from minigrad.compat.missing import out_of_scope
from minigrad.utils.tensorboard import summary
from minigrad.utils.tensorboard.embedding import write_embedding
from minigrad.utils.tensorboard.graph import graph

Step = Any  # an integer of any kind, or None
Time = float | None  # seconds since 1970; by default, now


def _close(files: dict[str, Any]) -> None:
    while files:
        files.popitem()[1].close()


class SummaryWriter:
    """Logs values under a tag and a step, for ``tensorboard --logdir runs`` to show.

    `log_dir` is by default a new folder in ``runs``, whose name ends in `comment`. With `purge_step`, TensorBoard hides
    what an earlier run logged there from that step on. All is written out by `flush`, `close`, or the program's end.
    """

    def __init__(
        self,
        log_dir: str | os.PathLike[str] | None = None,
        comment: str = "",
        purge_step: int | None = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        filename_suffix: str = "",
    ) -> None:
        self.log_dir = log_dir or os.path.join("runs", f"{time.strftime('%b%d_%H-%M-%S')}_{platform.node()}{comment}")
        self.max_queue, self.flush_secs, self.filename_suffix = max_queue, flush_secs, filename_suffix
        self._files: dict[str, Any] = {}  # by folder
        weakref.finalize(self, _close, self._files)
        self._file()
        if purge_step is not None:
            self._write(purge_step, None, session_log={"status": "START"})

    def _file(self, run: str = "") -> Any:
        if run not in self._files:
            folder = os.path.join(self.log_dir, run.lstrip("/")) if run else os.fspath(self.log_dir)
            opened = summary.library("summary.writer.event_file_writer").EventFileWriter
            self._files[run] = opened(folder, self.max_queue, self.flush_secs, self.filename_suffix)
        return self._files[run]

    def _write(self, step: Step, walltime: Time, run: str = "", **content: Any) -> None:
        when = {"step": None if step is None else int(step), "wall_time": time.time() if walltime is None else walltime}
        self._file(run).add_event(summary.library("compat.proto.event_pb2").Event(**when, **content))

    def _add(self, value: summary.Fields, step: Step, walltime: Time, run: str = "") -> None:
        self._write(step, walltime, run, summary={"value": [value]})

    def get_logdir(self) -> Any:
        """The folder that is written to."""
        return self.log_dir

    def add_scalar(
        self,
        tag: str,
        scalar_value: Any,
        global_step: Step = None,
        walltime: Time = None,
        new_style: bool = False,
        double_precision: bool = False,
    ) -> None:
        """One point of a curve."""
        self._add(summary.scalar(tag, scalar_value, new_style, double_precision), global_step, walltime)

    def add_scalars(
        self, main_tag: str, tag_scalar_dict: dict[str, Any], global_step: Step = None, walltime: Time = None
    ) -> None:
        """A point for each of several curves in one chart. Each curve is a run of its own."""
        for tag, value in tag_scalar_dict.items():
            self._add(summary.scalar(main_tag, value), global_step, walltime, f"{main_tag.replace('/', '_')}_{tag}")

    def add_tensor(self, tag: str, tensor: Any, global_step: Step = None, walltime: Time = None) -> None:
        """A whole tensor."""
        self._add(summary.tensor(tag, tensor), global_step, walltime)

    def add_histogram(
        self,
        tag: str,
        values: Any,
        global_step: Step = None,
        bins: Any = "tensorflow",
        walltime: Time = None,
        max_bins: int | None = None,
    ) -> None:
        """The distribution of `values`. `bins` may also be whatever NumPy's `histogram` takes."""
        self._add(summary.histogram(tag, values, bins, max_bins), global_step, walltime)

    def add_image(
        self, tag: str, img_tensor: Any, global_step: Step = None, walltime: Time = None, dataformats: str = "CHW"
    ) -> None:
        """An image of floats from 0 to 1, or of uint8. `dataformats` names its dims."""
        self._add(summary.image(tag, img_tensor, dataformats), global_step, walltime)

    def add_images(
        self, tag: str, img_tensor: Any, global_step: Step = None, walltime: Time = None, dataformats: str = "NCHW"
    ) -> None:
        """A batch of images, eight to a row."""
        self.add_image(tag, img_tensor, global_step, walltime, dataformats)

    def add_figure(
        self, tag: str, figure: Any, global_step: Step = None, close: bool = True, walltime: Time = None
    ) -> None:
        """A matplotlib figure, or a list of them, as an image."""
        pixels = np.stack([summary.drawn(each, close) for each in (figure if isinstance(figure, list) else [figure])])
        self.add_image(tag, pixels, global_step, walltime, "NHWC")

    def add_audio(
        self, tag: str, snd_tensor: Any, global_step: Step = None, sample_rate: int = 44100, walltime: Time = None
    ) -> None:
        """A sound, with samples from -1 to 1."""
        self._add(summary.audio(tag, snd_tensor, sample_rate), global_step, walltime)

    def add_text(self, tag: str, text_string: str, global_step: Step = None, walltime: Time = None) -> None:
        """A text."""
        self._add(summary.text(tag, text_string), global_step, walltime)

    def add_pr_curve(
        self,
        tag: str,
        labels: Any,
        predictions: Any,
        global_step: Step = None,
        num_thresholds: int = 127,
        weights: Any = None,
        walltime: Time = None,
    ) -> None:
        """Precision against recall, for labels of 0 or 1 and predictions between them."""
        self._add(summary.pr_curve(tag, labels, predictions, num_thresholds, weights), global_step, walltime)

    def add_hparams(
        self,
        hparam_dict: dict[str, Any],
        metric_dict: dict[str, Any],
        hparam_domain_discrete: dict[str, list[Any]] | None = None,
        run_name: str | None = None,
        global_step: Step = None,
    ) -> None:
        """A row for the HParams page, in a run of its own: the settings of an experiment, and its results."""
        if type(hparam_dict) is not dict or type(metric_dict) is not dict:
            raise TypeError("hparam_dict and metric_dict should be dictionary.")
        values = summary.hparams(hparam_dict, metric_dict, hparam_domain_discrete or {})
        values += [summary.scalar(tag, value) for tag, value in metric_dict.items()]
        with SummaryWriter(os.path.join(self.log_dir, run_name or str(time.time()))) as run:
            for value in values:
                run._add(value, global_step, None)

    def add_embedding(
        self,
        mat: Any,
        metadata: Any = None,
        label_img: Any = None,
        global_step: Step = None,
        tag: str = "default",
        metadata_header: list[str] | None = None,
    ) -> None:
        """The rows of `mat` for the projector, each with a label from `metadata` and a thumbnail from `label_img`."""
        write_embedding(Path(self.log_dir), tag, int(global_step or 0), mat, metadata, metadata_header, label_img)

    def add_graph(
        self, model: Any, input_to_model: Any = None, verbose: bool = False, use_strict_trace: bool = True
    ) -> None:
        """The ops that `model` runs on this input, grouped by module. `verbose` prints them too."""
        message = summary.library("compat.proto.graph_pb2").GraphDef(**graph(model, input_to_model))
        if verbose:
            print(*(f"{node.name} = {node.op}({', '.join(node.input)})" for node in message.node), sep="\n")
        self._write(None, None, graph_def=message.SerializeToString())

    def flush(self) -> None:
        """Write out all that is waiting."""
        for file in self._files.values():
            file.flush()

    def close(self) -> None:
        """Write out all that is waiting, and close the files. Logging more opens new ones."""
        _close(self._files)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


_LACKING = """
add_custom_scalars add_custom_scalars_marginchart add_custom_scalars_multilinechart add_histogram_raw
add_image_with_boxes add_mesh add_onnx_graph add_pr_curve_raw add_video
"""
for _name in _LACKING.split():
    setattr(SummaryWriter, _name, out_of_scope(f"SummaryWriter.{_name}", _name))
