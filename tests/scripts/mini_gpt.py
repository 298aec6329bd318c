"""A small GPT with tied weights, weight-decay groups, a warm-up and top-k sampling."""

import inspect
import math
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Optional

import torch
import torch.nn as nn
from torch.nn import functional as F

torch.manual_seed(1337)
torch.backends.cuda.matmul.allow_tf32 = True
torch.set_float32_matmul_precision("high")
device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
context = nullcontext() if device == "cpu" else torch.amp.autocast(device_type=device)
scaler = torch.cuda.amp.GradScaler(enabled=False)
text = "the quick brown fox jumps over the lazy dog. " * 20
chars = sorted(set(text))
data = torch.tensor([chars.index(c) for c in text], dtype=torch.long)


@dataclass
class Config:
    block: int = 12
    width: int = 16
    heads: int = 2


class Block(nn.Module):
    def __init__(self, config, flash):
        super().__init__()
        self.heads, self.flash = config.heads, flash and hasattr(F, "scaled_dot_product_attention")
        self.ln1, self.ln2 = nn.LayerNorm(config.width), nn.LayerNorm(config.width, bias=False)
        self.qkv = nn.Linear(config.width, 3 * config.width)
        self.mlp = nn.Sequential(
            nn.Linear(config.width, 32), nn.GELU("tanh"), nn.Linear(32, config.width), nn.Dropout(0.1)
        )
        self.register_buffer("bias", torch.tril(torch.ones(config.block, config.block))[None, None], persistent=False)

    def forward(self, x: torch.Tensor) -> torch.FloatTensor:
        B, T, C = x.size()
        q, k, v = (t.view(B, T, self.heads, -1).transpose(1, 2) for t in self.qkv(self.ln1(x)).split(C, dim=2))
        if self.flash:
            y = F.scaled_dot_product_attention(q, k, v, attn_mask=None, dropout_p=0.1 * self.training, is_causal=True)
        else:
            scores = torch.einsum("bhid,bhjd->bhij", q, k) / math.sqrt(k.size(-1))
            y = (
                F.dropout(scores.masked_fill(self.bias[:, :, :T, :T] == 0, -torch.inf).softmax(-1), 0.1, self.training)
                @ v
            )
        x = x + y.transpose(1, 2).contiguous().view(B, T, C)
        return x + self.mlp(self.ln2(x))


class GPT(nn.Module):
    def __init__(self, config):
        super().__init__()
        blocks = nn.ModuleList([Block(config, flash) for flash in (False, True)])
        self.body = nn.ModuleDict(dict(wte=nn.Embedding(len(chars), 16), wpe=nn.Embedding(12, 16), h=blocks))
        self.head = nn.Linear(16, len(chars), bias=False)
        self.body.wte.weight = self.head.weight
        for name, p in self.named_parameters():
            if name.endswith("qkv.weight"):
                torch.nn.init.trunc_normal_(p, std=0.02)

    def forward(self, idx, targets: Optional[torch.Tensor] = None):
        x = self.body.wte(idx) + self.body["wpe"](torch.arange(idx.shape[1], device=idx.device))
        for block in self.body.h:
            x = block(x)
        if targets is None:
            return self.head(x[:, [-1], :])
        return F.cross_entropy(self.head(x).flatten(0, 1), targets.view(-1), ignore_index=-1, label_smoothing=0.05)


model = GPT(Config()).to(device)
print(model, sum(p.numel() for p in model.parameters()) / 1e6, "M parameters")
groups = [
    {"params": [p for p in model.parameters() if (p.dim() >= 2) == big], "weight_decay": 0.1 * big}
    for big in (True, False)
]
print("fused" in inspect.signature(torch.optim.AdamW).parameters)
optimizer = torch.optim.AdamW(groups, lr=2e-2, betas=(0.9, 0.95))
schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min(1, (step + 1) / 5))
for step in range(40):
    starts = torch.randint(len(data) - 12, (8,))
    with context:
        loss = model(
            torch.stack([data[i : i + 12] for i in starts]), torch.stack([data[i + 1 : i + 13] for i in starts])
        )
    scaler.scale(loss).backward()
    scaler.unscale_(optimizer)
    norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    scaler.step(optimizer)
    scaler.update()
    schedule.step()
    optimizer.zero_grad(set_to_none=True)
    if step % 10 == 0:
        print(f"step {step:3d} | loss {loss:.4f} | norm {norm:.3f} | lr {schedule.get_last_lr()[0]:.2e}")
model.eval()
idx = torch.zeros((1, 1), dtype=torch.long)
for _ in range(40):
    logits = model(idx[:, -12:])[:, -1, :] / 0.8
    logits[logits < torch.topk(logits, 3)[0][:, [-1]]] = -float("Inf")
    idx = torch.cat((idx, torch.multinomial(F.softmax(logits, dim=-1), num_samples=1)), dim=1)
print("".join(chars[i] for i in idx[0]))
