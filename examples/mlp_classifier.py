"""Tell three interleaved spirals apart with a small multilayer perceptron."""

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, random_split

torch.manual_seed(0)

classes, points = 3, 600
labels = torch.arange(points) % classes
radius = torch.rand(points)
angle = 4 * radius + 2 * torch.pi * labels / classes + 0.2 * torch.randn(points)
inputs = torch.stack([radius * angle.cos(), radius * angle.sin()], dim=1)
train_set, test_set = random_split(TensorDataset(inputs, labels), [480, 120])
batches = DataLoader(train_set, batch_size=32, shuffle=True)

model = nn.Sequential(nn.Linear(2, 32), nn.Tanh(), nn.Linear(32, 32), nn.Tanh(), nn.Linear(32, classes))
criterion = nn.CrossEntropyLoss()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
print(model)

for epoch in range(1, 31):
    total = 0.0
    for x, y in batches:
        loss = criterion(model(x), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
    if epoch % 5 == 0:
        print(f"epoch {epoch:2d}  loss {total / len(batches):.3f}")

with torch.no_grad():
    x, y = test_set[:]
    print(f"test accuracy {(model(x).argmax(dim=1) == y).float().mean():.3f}")
