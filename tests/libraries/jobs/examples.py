"""The two examples that use libraries, on files that are made here, and weights that come through the cache."""

import contextlib
import hashlib
import io
import runpy
import struct
from pathlib import Path
from unittest import mock

import torch
from PIL import Image
from safetensors.torch import save_file
from torchvision import models

EXAMPLES = Path(__file__).parents[3] / "examples"


def run(name, *args):
    with mock.patch("sys.argv", [name, *map(str, args)]), contextlib.redirect_stdout(io.StringIO()) as printed:
        return runpy.run_path(str(EXAMPLES / name)), printed.getvalue()


def job_mnist(folder):
    """Each "digit" is a bright row in noise, in MNIST's own file format."""
    (raw := folder / "MNIST" / "raw").mkdir(parents=True)
    for part, count in ("train", 320), ("t10k", 50):
        labels, images = torch.arange(count) % 10, torch.randint(60, (count, 28, 28))
        images[torch.arange(count), 3 + 2 * labels] = 255
        for name, header, values in (
            ("images-idx3", struct.pack(">4i", 2051, count, 28, 28), images),
            ("labels-idx1", struct.pack(">2i", 2049, count), labels),
        ):
            (raw / f"{part}-{name}-ubyte").write_bytes(header + values.byte().numpy().tobytes())
    printed = run("mnist.py", "--data", folder, "--epochs", 3)[1]
    assert printed.endswith("test accuracy 1.000\n"), printed
    return printed


def job_pretrained_resnet(folder):
    save_file(models.resnet18().state_dict(), folder / "model.safetensors")
    Image.effect_mandelbrot((300, 260), (-2, -1, 1, 1), 50).save(folder / "picture.jpg")
    names, printed = run("pretrained_resnet.py", folder / "model.safetensors", folder / "picture.jpg")
    return names["chances"], printed


def job_weights_through_the_cache(folder):
    torch.save(models.squeezenet1_1().state_dict(), folder / "new")
    digits = hashlib.sha256((folder / "new").read_bytes()).hexdigest()[:8]
    url = (folder / "new").rename(folder / f"squeezenet-{digits}.pth").as_uri()
    weights = models.SqueezeNet1_1_Weights.DEFAULT
    with mock.patch.object(weights.value, "url", url), mock.patch.dict("os.environ", TORCH_HOME=str(folder)):
        model = models.squeezenet1_1(weights=weights).eval()
    return model(torch.rand(1, 3, 40, 40)), len(list(folder.glob("hub/checkpoints/*")))
