"""Reversing sequences with a GRU encoder, additive attention and packed batches."""

import random

import torch
from torch import nn, optim
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence
from torch.utils.data import DataLoader

random.seed(0)
torch.manual_seed(0)
torch.backends.cudnn.deterministic = True
rows = [torch.randint(2, 9, (random.randint(2, 5),)) for _ in range(24)]


def collate(batch):
    targets = pad_sequence([row.flip(0) for row in batch], batch_first=True, padding_value=0)
    return pad_sequence(batch, batch_first=True), torch.as_tensor([len(row) for row in batch]), targets


class Translator(nn.Module):
    def __init__(self, n=8):
        super().__init__()
        self.embedding = nn.Embedding(9, n, padding_idx=0)
        self.encoder = nn.GRU(n, n, num_layers=2, dropout=0.2, batch_first=True, bidirectional=True)
        self.decoder = nn.GRU(2 * n, n, batch_first=True)
        self.score = nn.Sequential(nn.Linear(n, n), nn.Tanh(), nn.Linear(n, 1, bias=False))
        self.out = nn.Linear(n, 9)

    def forward(self, source, lengths, target=None):
        packed = pack_padded_sequence(self.embedding(source), lengths.cpu(), batch_first=True, enforce_sorted=False)
        packed, hidden = self.encoder(packed)
        keys, _ = pad_packed_sequence(packed, batch_first=True)
        keys, hidden = torch.add(*keys.chunk(2, dim=-1)), hidden[-1:]
        mask = torch.arange(source.size(1))[None, :] < lengths[:, None]
        token = torch.empty(len(source), 1, dtype=torch.long).fill_(1)
        outputs = torch.zeros(*source.shape, 9)
        for t in range(source.size(1)):
            scores = self.score(keys + hidden.permute(1, 0, 2)).squeeze(2)
            scores.data.masked_fill_(~mask, -1e9)
            weights = scores.softmax(-1).unsqueeze(1)
            output, hidden = self.decoder(torch.cat((self.embedding(token), weights.bmm(keys)), dim=2), hidden)
            outputs[:, t] = self.out(output[:, 0])
            forced = target is not None and random.random() < 0.5
            token = target[:, t].unsqueeze(1) if forced else outputs[:, t].topk(1)[1].detach()
        return outputs, weights


model = Translator()
for name, parameter in model.encoder.named_parameters():
    nn.init.orthogonal_(parameter) if "weight" in name else nn.init.zeros_(parameter)
optimizer = optim.Adam(filter(lambda p: p.requires_grad, model.parameters()), lr=0.02)
criterion = nn.CrossEntropyLoss(ignore_index=0)
for epoch in range(4):
    for source, lengths, target in DataLoader(rows, batch_size=8, shuffle=True, collate_fn=collate):
        loss = criterion(model(source, lengths, target)[0].transpose(1, 2), target)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_value_(model.parameters(), 1)
        optimizer.step()
    print(f"epoch {epoch + 1:02} | loss {loss.item():.3f} | perplexity {loss.exp():7.3f}")
source, lengths, target = collate(rows[:2])
print(model.eval(), pack_padded_sequence(source, lengths, True, False), model(source, lengths)[1], sep="\n")
