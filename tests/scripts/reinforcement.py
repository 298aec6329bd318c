"""Walking along a corridor, learned by DQN and by an actor-critic."""

import copy
import random
from collections import deque, namedtuple

import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F
from torch.distributions import Categorical

random.seed(3)
torch.manual_seed(3)
Transition = namedtuple("Transition", "state action next_state reward")


def move(state, action):
    position = np.clip(state[0] + 0.25 * (2 * action - 1), -1, 1)
    return np.array([position, 1.0]), position - 0.1, position >= 0.5


def as_batch(state):
    return torch.from_numpy(state).float().unsqueeze(0)


policy = nn.Sequential(nn.Linear(2, 16), nn.ReLU(), nn.Linear(16, 2))
target = copy.deepcopy(policy).requires_grad_(False)
optimizer = torch.optim.AdamW(policy.parameters(), lr=1e-2, amsgrad=True)
memory, state = deque([], maxlen=100), np.array([0.0, 1.0])
for step in range(60):
    with torch.no_grad():
        greedy = policy(as_batch(state)).max(1).indices.view(1, 1)
    action = greedy if random.random() > 0.5 else torch.tensor([[random.randrange(2)]], dtype=torch.long)
    after, reward, done = move(state, action.item())
    memory.append(Transition(as_batch(state), action, None if done else as_batch(after), torch.tensor([reward])))
    state = np.array([0.0, 1.0]) if done else after
    if len(memory) < 8:
        continue
    batch = Transition(*zip(*random.sample(memory, 8)))
    alive = torch.tensor(tuple(s is not None for s in batch.next_state), dtype=torch.bool)
    future = torch.zeros(8)
    future[alive] = target(torch.cat([s for s in batch.next_state if s is not None])).max(1)[0].detach()
    values = policy(torch.cat(batch.state)).gather(1, torch.cat(batch.action))
    loss = nn.SmoothL1Loss()(values, (future * 0.9 + torch.cat(batch.reward)).unsqueeze(1))
    optimizer.zero_grad()
    loss.backward()
    for parameter in policy.parameters():
        parameter.grad.data.clamp_(-1, 1)
    optimizer.step()
    for old, new in zip(target.parameters(), policy.parameters()):
        old.data.copy_(0.1 * new.data + 0.9 * old.data)
print(loss, memory[-1], target.load_state_dict(policy.state_dict()), sep="\n")
net = nn.Linear(2, 3)
optimizer = torch.optim.RMSprop(net.parameters(), lr=1e-2)
for episode in range(4):
    state, saved, returns = np.array([0.0, 1.0]), [], []
    for t in range(6):
        output = net(torch.FloatTensor(state))
        choices = Categorical(F.softmax(output[:2], dim=-1))
        action = choices.sample()
        state, reward, done = move(state, action.numpy())
        saved.append((choices.log_prob(action), output[2:], choices.entropy()))
        returns = [r + reward * 0.9 ** (t - i) for i, r in enumerate(returns + [0])]
    returns = torch.tensor(returns)
    returns = (returns - returns.mean()) / (returns.std() + np.finfo(np.float32).eps.item())
    losses = [
        -p * (R - v.item()) + F.smooth_l1_loss(v, torch.tensor([R])) - 0.01 * e for (p, v, e), R in zip(saved, returns)
    ]
    optimizer.zero_grad()
    torch.stack(losses).sum().backward()
    optimizer.step()
    print("Episode {}\treward: {:.2f}".format(episode, reward), losses[0], choices)
