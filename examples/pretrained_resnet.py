"""Name what a picture shows, with a ResNet-18 whose weights are read from a safetensors file.

hf download timm/resnet18.a1_in1k model.safetensors --local-dir .
python -m minigrad examples/pretrained_resnet.py model.safetensors cat.jpg
"""

import argparse

import torch
from PIL import Image
from safetensors.torch import load_file
from torchvision.models import ResNet18_Weights, resnet18

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("weights", help="a safetensors file of a ResNet-18 that was trained on ImageNet")
parser.add_argument("picture")
args = parser.parse_args()

model = resnet18().eval()
model.load_state_dict(load_file(args.weights))

imagenet = ResNet18_Weights.IMAGENET1K_V1  # only its preprocessing and its names of classes are used
batch = imagenet.transforms()(Image.open(args.picture).convert("RGB")).unsqueeze(0)
with torch.inference_mode():
    chances, classes = model(batch)[0].softmax(0).topk(3)
for chance, number in zip(chances.tolist(), classes.tolist()):
    print(f"{chance:6.1%}  {imagenet.meta['categories'][number]}")
