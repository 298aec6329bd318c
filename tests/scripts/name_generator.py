"""Making up names: bigram counts, then an MLP with a batch norm written by hand."""

import matplotlib

matplotlib.use("Agg")
import matplotlib.pyplot as plt
import torch
import torch.nn.functional as F

words = "emma olivia ava isabella sophia charlotte mia amelia harper evelyn abigail emily ella luna".split()
itos = dict(enumerate(["."] + sorted(set("".join(words)))))
stoi = {s: i for i, s in itos.items()}
V = len(itos)
N = torch.zeros((V, V), dtype=torch.int32)
X, Y = [], []
for word in words:
    context = [0] * 3
    for letter in word + ".":
        N[context[-1], stoi[letter]] += 1
        X.append(context)
        Y.append(stoi[letter])
        context = context[1:] + [stoi[letter]]
X, Y = torch.tensor(X), torch.tensor(Y)
plt.imshow(N, cmap="Blues")
P = (N + 1).float()
P /= P.sum(1, keepdims=True)
g = torch.Generator().manual_seed(2147483647)
print(N[0], [itos[torch.multinomial(P[i], num_samples=1, replacement=True, generator=g).item()] for i in range(9)])
likelihood = torch.log(P[X[:, -1], Y]).sum()
print(f"{likelihood=}", f"{-likelihood / len(Y):.4f}", F.one_hot(Y, num_classes=V).float().dtype)
C = torch.randn((V, 4), generator=g)
W1 = torch.randn((12, 30), generator=g) * (5 / 3) / 12**0.5
W2 = torch.randn((30, V), generator=g) * 0.1
gain, shift, running = torch.ones((1, 30)), torch.zeros((1, 30)), torch.zeros((1, 30))
parameters = [C, W1, W2, gain, shift]
print(sum(p.nelement() for p in parameters), torch.cat(torch.unbind(C[X], 1), 1).shape)
for p in parameters:
    p.requires_grad = True
rates, losses = 10 ** torch.linspace(-0.5, -1.5, 100), []
for i in range(100):
    ix = torch.randint(0, X.shape[0], (16,), generator=g)
    pre = C[X[ix]].view(-1, 12) @ W1
    h = torch.tanh(gain * (pre - pre.mean(0, keepdim=True)) / pre.std(0, keepdim=True) + shift)
    logits = h @ W2
    logits.retain_grad()
    loss = F.cross_entropy(logits, Y[ix])
    for p in parameters:
        p.grad = None
    loss.backward()
    for p in parameters:
        p.data += -rates[i] * p.grad
    with torch.no_grad():
        running = 0.9 * running + 0.1 * pre.mean(0)
    losses.append(loss.log10().item())
by_hand = F.softmax(logits, 1).clone()
by_hand[range(16), Y[ix]] -= 1
print(
    loss,
    torch.allclose(by_hand / 16, logits.grad, atol=1e-6),
    "saturated: %.2f%%" % ((h.abs() > 0.97).float().mean() * 100),
)
heights, edges = torch.histogram(h.detach(), bins=5, density=True)
print(heights, edges, torch.tensor(losses).view(-1, 25).mean(1))
plt.plot(edges[:-1], heights)
plt.plot(rates, losses)
plt.hist(h.view(-1).tolist(), 20)
plt.scatter(C[:, 0].data, C[:, 1].data, s=200, c=torch.arange(V))
plt.imshow(h.abs() > 0.99, cmap="gray")
plt.bar(range(V), P[0])
plt.gcf().canvas.draw()
