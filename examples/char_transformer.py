"""Teach a small transformer a nursery rhyme, one character at a time, and let it write."""

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

text = (
    "this is the house that jack built. "
    "this is the malt that lay in the house that jack built. "
    "this is the rat that ate the malt that lay in the house that jack built. "
    "this is the cat that killed the rat that ate the malt that lay in the house that jack built. "
)
alphabet = sorted(set(text))
data = torch.tensor([alphabet.index(char) for char in text])
context, width = 16, 32


class CharTransformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.characters = nn.Embedding(len(alphabet), width)
        self.positions = nn.Embedding(context, width)
        layer = nn.TransformerEncoderLayer(width, 4, 2 * width, dropout=0.1, activation="gelu", batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, num_layers=2)
        self.head = nn.Linear(width, len(alphabet))

    def forward(self, tokens):
        length = tokens.size(1)
        x = self.characters(tokens) + self.positions(torch.arange(length))
        future = nn.Transformer.generate_square_subsequent_mask(length)
        return self.head(self.encoder(x, mask=future, is_causal=True))


model = CharTransformer()
optimizer = torch.optim.AdamW(model.parameters(), lr=5e-3)
print(sum(parameter.numel() for parameter in model.parameters()), "parameters")

for step in range(1, 151):
    starts = torch.randint(len(data) - context, (16, 1))
    windows = data[starts + torch.arange(context + 1)]
    loss = F.cross_entropy(model(windows[:, :-1]).flatten(0, 1), windows[:, 1:].flatten())
    optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    if step % 30 == 0:
        print(f"step {step:3d}  loss {loss.item():.3f}")

model.eval()
written = data[None, :8]
with torch.no_grad():
    for _ in range(70):
        probabilities = F.softmax(model(written[:, -context:])[:, -1] / 0.5, dim=-1)
        written = torch.cat([written, torch.multinomial(probabilities, 1)], dim=1)
print("".join(alphabet[token] for token in written[0].tolist()))
