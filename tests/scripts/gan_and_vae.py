"""Two generative models on toy images: a convolutional GAN with a gradient penalty, and a VAE."""

import itertools

import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F
import torch.nn.parallel
import torch.utils.data
from torch.distributions import Normal, kl_divergence

np.random.seed(0)
print("Seed:", torch.manual_seed(999).initial_seed())
torch.use_deterministic_algorithms(True)
Tensor = torch.FloatTensor
images = torch.bernoulli(torch.rand(32, 1, 8, 8))
loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(images), batch_size=16, shuffle=True)
G = nn.Sequential(
    nn.ConvTranspose2d(4, 6, 4, 1, 0, bias=False),
    nn.BatchNorm2d(6, 0.8),
    nn.ReLU(True),
    nn.Upsample(scale_factor=2),
    nn.ReflectionPad2d(1),
    nn.Conv2d(6, 1, 3),
    nn.Tanh(),
)
D = nn.Sequential(
    nn.utils.spectral_norm(nn.Conv2d(1, 4, 4, 2, 1)),
    nn.InstanceNorm2d(4, affine=True),
    nn.LeakyReLU(0.2, inplace=True),
    nn.Conv2d(4, 1, 4),
    nn.Sigmoid(),
)
print(G, D, sep="\n")
for_g, for_d = (torch.optim.SGD(net.parameters(), lr=0.02, momentum=0.5, nesterov=True) for net in (G, D))
criterion = nn.BCELoss()
for i, (real,) in enumerate(loader, 0):
    label = torch.full((real.size(0),), 1.0, dtype=torch.float)
    fake = G(Tensor(np.random.normal(0, 1, (real.shape[0], 4, 1, 1))))
    D.zero_grad()
    criterion(D(real).view(-1), label).backward()
    error = criterion(D(fake.detach()).view(-1), label.fill_(0))
    mixed = torch.lerp(real, fake.data, torch.rand(16, 1, 1, 1)).requires_grad_(True)
    slope = torch.autograd.grad(D(mixed), mixed, Tensor(16, 1, 1, 1).fill_(1.0), create_graph=True, only_inputs=True)[0]
    penalty = ((slope.view(16, -1).norm(2, dim=1) - 1) ** 2).mean()
    (error + penalty).backward()
    for_d.step()
    G.zero_grad()
    fooled = criterion(D(fake).view(-1), label.fill_(1))
    fooled.backward()
    for_g.step()
    print("[%d/%d] Loss_D: %.4f Loss_G: %.4f penalty: %.4f" % (i, len(loader), error.item(), fooled, penalty))
encoder = nn.Sequential(nn.Flatten(), nn.Linear(64, 12), nn.ELU(), nn.Linear(12, 4))
decoder = nn.Sequential(nn.Linear(2, 64), nn.Unflatten(1, (1, 8, 8)))
optimizer = torch.optim.Adam(itertools.chain(encoder.parameters(), decoder.parameters()), lr=1e-2)
for epoch in range(3):
    mu, logvar = encoder(images).chunk(2, dim=1)
    std = logvar.mul(0.5).exp_()
    posterior = Normal(mu, std)
    z = posterior.rsample() if epoch else std.data.new(std.size()).normal_().mul(std).add_(mu)
    divergence = -0.5 * torch.sum(1 + logvar - mu.pow(2) - logvar.exp())
    loss = F.binary_cross_entropy_with_logits(decoder(z), images, reduction="sum") + divergence
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"{loss / 32:.3f}", posterior, torch.isclose(divergence, kl_divergence(posterior, Normal(0, 1)).sum()))
