"""torchmetrics, einops, torchinfo, skorch and torchdiffeq."""

import einops
import skorch
import torch
import torchdiffeq
import torchinfo
import torchmetrics as tm
from einops.layers.torch import Rearrange
from torch import nn

CLASSES = "Accuracy F1Score Precision Recall AUROC AveragePrecision ConfusionMatrix CohenKappa CalibrationError ROC"
REGRESSION = "MeanSquaredError MeanAbsoluteError R2Score PearsonCorrCoef SpearmanCorrCoef ExplainedVariance"


def measure(make, batch):
    def job(folder):
        metric = make()
        return [metric(*batch()) for _ in range(2)], metric.compute()

    return job


def scores():
    return torch.randn(20, 4).softmax(1), torch.randint(4, (20,))


def pictures():
    return torch.rand(2, 3, 16, 16), torch.rand(2, 3, 16, 16)


JOBS = {
    "SSIM": measure(tm.image.StructuralSimilarityIndexMeasure, pictures),
    "PSNR": measure(lambda: tm.image.PeakSignalNoiseRatio(1.0), pictures),
    "perplexity": measure(tm.text.Perplexity, lambda: (torch.randn(2, 5, 7), torch.randint(7, (2, 5)))),
    "collection": measure(lambda: tm.MetricCollection([tm.Accuracy("multiclass", num_classes=4)]).clone("val"), scores),
}
for name in CLASSES.split():
    JOBS[name] = measure(lambda name=name: getattr(tm, name)(task="multiclass", num_classes=4), scores)
    JOBS[f"binary {name}"] = measure(
        lambda name=name: getattr(tm, name)(task="binary"), lambda: (torch.rand(20), torch.randint(2, (20,)))
    )
for name in REGRESSION.split():
    JOBS[name] = measure(getattr(tm, name), lambda: torch.randn(2, 20))


def job_einops(folder):
    x = torch.randn(2, 4, 6, requires_grad=True)
    y = einops.reduce(Rearrange("b c (h w) -> b h w c", h=2)(x), "b h w c -> b c", "max")
    einops.einsum(y, einops.repeat(y, "b c -> b c k", k=2), "b c, b c k ->").backward()
    return y, x.grad


def job_torchinfo(folder):
    model = nn.Sequential(nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(144, 2))
    return str(torchinfo.summary(model, (2, 1, 8, 8), verbose=0))


def job_skorch(folder):
    x = torch.randn(60, 4).numpy()
    model = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2), nn.Softmax(-1))
    net = skorch.NeuralNetClassifier(model, max_epochs=3, lr=0.1, verbose=0).fit(x, (x[:, 0] > 0).astype("int64"))
    return net.predict_proba(x), net.history[:, "train_loss"]


def job_torchdiffeq(folder):
    class Field(nn.Linear):
        def forward(self, t, y):
            return super().forward(y).tanh()

    field, start, times = Field(2, 2).double(), torch.ones(2).double(), torch.linspace(0, 1, 4).double()
    paths = [solve(field, start, times) for solve in (torchdiffeq.odeint, torchdiffeq.odeint_adjoint)]
    return paths, [torch.autograd.grad(path.sum(), field.weight) for path in paths]
