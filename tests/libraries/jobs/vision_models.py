"""One of each family of torchvision's models, and timm's."""

import timm
import timm.data
import timm.optim
import timm.utils
import torch
import torch.nn.functional as F
from PIL import Image
from torchvision import models


def step(make, size=64):
    def job(folder):
        model, images = make().eval(), torch.randn(2, 3, size, size)
        output = model(images)
        output = output["out"] if isinstance(output, dict) else output
        output.square().mean().backward()
        last = [each.grad for each in model.parameters() if each.grad is not None][-1]
        return repr(model), list(model.state_dict()), output, last

    return job


NAMES = "resnet18 squeezenet1_1 mobilenet_v2 mobilenet_v3_small shufflenet_v2_x0_5 efficientnet_b0 densenet121"
JOBS = {name: step(lambda name=name: models.get_model(name, num_classes=5)) for name in NAMES.split()} | {
    "regnet": step(lambda: models.regnet_y_400mf(num_classes=5)),
    "convnext": step(lambda: models.ConvNeXt([models.convnext.CNBlockConfig(8, None, 2)], 0.1)),
    "vit": step(lambda: models.VisionTransformer(64, 16, 2, 2, 16, 32, representation_size=8)),
    "swin": step(lambda: models.SwinTransformer([4, 4], 8, [2, 2], [2, 2], [7, 7])),
    "segmentation": step(lambda: models.segmentation.lraspp_mobilenet_v3_large(weights_backbone=None)),
}
for name in "test_vit test_convnext test_efficientnet test_byobnet test_nfnet".split():
    JOBS[f"timm {name}"] = step(lambda name=name: timm.create_model(name), 160)


def job_timm_pretrained(folder):
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    image = prepare(Image.effect_mandelbrot((300, 260), (-2, -1, 1, 1), 50).convert("RGB"))[None]
    with torch.no_grad():
        return model(image).softmax(1).topk(5), model.forward_features(image)


def job_timm_fine_tuning(folder):
    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=3)
    optimizer, average = timm.optim.create_optimizer_v2(model, "sgd", 1e-3, 1e-4), timm.utils.ModelEmaV3(model, 0.5)
    loss = F.cross_entropy(model(torch.randn(4, 3, 64, 64)), torch.tensor([0, 1, 2, 1]))
    loss.backward()
    optimizer.step()
    average.update(model)
    return loss, model.fc.weight, average.module.fc.weight


def job_timm_optimizers(folder):
    results = {}
    for name in "lamb lion adamp adabelief nadamw adan lars sgdw rmsproptf adopt".split():
        model = torch.nn.Linear(4, 3)
        optimizer = timm.optim.create_optimizer_v2(model, name, 1e-2, 1e-2)
        for _ in range(3):
            optimizer.zero_grad()
            model(torch.randn(5, 4)).square().sum().backward()
            optimizer.step()
        results[name] = model.weight
    return results
