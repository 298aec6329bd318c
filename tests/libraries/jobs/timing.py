"""No test: prints the CPU time of everyday jobs on whichever engine runs it. See docs/libraries.md."""

import time

import torch
from torch.utils.data import DataLoader
from torchvision import datasets, models, transforms
from transformers import AutoModelForCausalLM


def report(name, work):
    times = []
    for _ in range(4):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    print(f"{min(times):6.3f} s  {name}")


digits = datasets.MNIST.__new__(datasets.MNIST)
digits.data, digits.targets = torch.randint(256, (5000, 28, 28)).byte(), torch.randint(10, (5000,))
digits.transform = transforms.Compose([transforms.ToTensor(), transforms.Normalize((0.13,), (0.31,))])
digits.target_transform = None
report("load 5,000 digits", lambda: list(DataLoader(digits, 64, shuffle=True)))

resnet, images = models.resnet18(), torch.randn(4, 3, 224, 224)
optimizer = torch.optim.SGD(resnet.parameters(), 1e-4, 0.9)
report("ResNet-18 step", lambda: (optimizer.zero_grad(), resnet(images).mean().backward(), optimizer.step()))

report("from_pretrained", lambda: AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2"))
model, words = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2"), torch.tensor([[464, 3797]])
report("generate 20 tokens", lambda: model.generate(words, max_new_tokens=20, min_new_tokens=20))
