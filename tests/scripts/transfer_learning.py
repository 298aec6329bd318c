"""A small ResNet on scikit-learn's digits: training, checkpoints, then a new head on the frozen body."""

import copy
import os
import tempfile
from collections import OrderedDict

import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.metrics import accuracy_score, confusion_matrix
from torch import nn
from torch.nn.common_types import _size_2_t
from torch.optim import lr_scheduler
from torch.utils.data import DataLoader, Dataset, random_split

torch.manual_seed(42)


class Digits(Dataset):
    def __init__(self):
        self.x, self.y = load_digits(n_class=3, return_X_y=True)

    def __len__(self):
        return 120

    def __getitem__(self, index):
        if torch.is_tensor(index):
            index = index.tolist()
        return {"image": self.x[index].reshape(1, 8, 8).astype(np.float32) / 16, "label": self.y[index]}


class Residual(nn.Module):
    def __init__(self, before: int, after: int, stride: _size_2_t = 1):
        super().__init__()
        self.conv, self.bn = nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after)
        self.relu = nn.ReLU(inplace=True)
        self.shortcut = nn.Sequential() if before == after else nn.Conv2d(before, after, 1, stride)

    def forward(self, x):
        out = self.bn(self.conv(x))
        out += self.shortcut(x)
        return self.relu(out)


parts = OrderedDict(stem=nn.Conv2d(1, 4, 3, padding="same"), a=Residual(4, 4), b=Residual(4, 8, 2))
model = nn.Sequential(OrderedDict(parts, pool=nn.AdaptiveAvgPool2d((1, 1)), flat=nn.Flatten(), fc=nn.LazyLinear(3)))
for m in model.modules():
    if isinstance(m, nn.Conv2d):
        nn.init.kaiming_normal_(m.weight, mode="fan_out", nonlinearity="relu")
X = torch.rand(2, 1, 8, 8)
for layer in model:
    X = layer(X)
    print(layer.__class__.__name__, "output shape:\t", X.shape)
sets = dict(zip(["train", "val"], random_split(Digits(), [0.8, 0.2], generator=torch.Generator().manual_seed(1))))
loaders = {phase: DataLoader(sets[phase], 24, shuffle=True, num_workers=0, pin_memory=False) for phase in sets}
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
scheduler = lr_scheduler.StepLR(optimizer, step_size=2, gamma=0.1)
for epoch in range(3):
    for phase, loader in loaders.items():
        model.train(phase == "train")
        corrects = 0
        for batch in loader:
            optimizer.zero_grad()
            with torch.set_grad_enabled(phase == "train"):
                outputs = model(batch["image"].to("cpu", non_blocking=True))
                _, preds = torch.max(outputs, 1)
                loss = nn.functional.cross_entropy(outputs, batch["label"])
                if phase == "train":
                    loss.backward()
                    optimizer.step()
            corrects += torch.sum(preds == batch["label"].data)
        print(f"{phase} Loss: {loss:.4f} Acc: {corrects.double() / len(loader.dataset):.4f}")
    scheduler.step()
print(accuracy_score(batch["label"], preds), confusion_matrix(batch["label"], preds), type(loader), type(sets["val"]))
with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "model.pt")
    torch.save({"model": copy.deepcopy(model.state_dict()), "scheduler": scheduler.state_dict(), "loss": loss}, path)
    checkpoint = torch.load(path, map_location=torch.device("cpu"), weights_only=True)
    torch.save(model, path)
    tuned = torch.load(path, weights_only=False)
print(checkpoint["scheduler"], list(checkpoint["model"]), dict(tuned.a.bn.state_dict()), sep="\n")
for parameter in tuned.parameters():
    parameter.requires_grad = False
tuned.fc = nn.Linear(tuned.fc.in_features, 2)
try:
    tuned.load_state_dict(checkpoint["model"])
except RuntimeError as error:
    print(error)
print(tuned.load_state_dict({k: v for k, v in checkpoint["model"].items() if "fc" not in k}, strict=False))
print(nn.Sequential(*list(tuned.children())[:-3]), [n for n, p in tuned.named_parameters() if p.requires_grad])
print(nn.DataParallel(tuned).module is tuned, next(tuned.parameters()).device)
