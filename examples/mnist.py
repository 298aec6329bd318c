"""The usual first program: a small convolutional network on MNIST, through torchvision.

python -m minigrad examples/mnist.py --data ./data
"""

import argparse

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", default="data", help="where MNIST is kept; it is downloaded if it is not there")
parser.add_argument("--epochs", type=int, default=1)
args = parser.parse_args()

torch.manual_seed(0)
prepare = transforms.Compose([transforms.ToTensor(), transforms.Normalize((0.1307,), (0.3081,))])
train = DataLoader(datasets.MNIST(args.data, download=True, transform=prepare), batch_size=64, shuffle=True)
test = DataLoader(datasets.MNIST(args.data, train=False, download=True, transform=prepare), batch_size=500)

model = nn.Sequential(
    *(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.MaxPool2d(2)),
    *(nn.Conv2d(8, 16, 3), nn.ReLU(), nn.MaxPool2d(2)),
    *(nn.Flatten(), nn.Dropout(0.25), nn.Linear(16 * 5 * 5, 10)),
)
optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)

for epoch in range(1, args.epochs + 1):
    model.train()
    for step, (images, labels) in enumerate(train):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        if step % 100 == 0:
            print(f"epoch {epoch} step {step} loss {loss.item():.3f}")

    model.eval()
    with torch.no_grad():
        correct = sum((model(images).argmax(1) == labels).sum().item() for images, labels in test)
    print(f"epoch {epoch} test accuracy {correct / len(test.dataset):.3f}")
