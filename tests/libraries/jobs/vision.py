"""torchvision's data sets, transforms and pictures."""

import pickle

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import datasets, models, ops, transforms, tv_tensors, utils
from torchvision.transforms import v2

PIXELS = np.random.default_rng(0).integers(0, 256, (30, 37, 3), np.uint8)
IMAGES = {
    "PIL": lambda: Image.fromarray(PIXELS),
    "uint8": lambda: torch.tensor(PIXELS).permute(2, 0, 1),
    "float": lambda: torch.tensor(PIXELS).permute(2, 0, 1).contiguous() / 255,
}
MODE = transforms.InterpolationMode
TRANSFORMS = {
    "shrink": lambda T: T.Resize(16),
    "enlarge": lambda T: T.Resize((45, 50)),
    "bicubic": lambda T: T.Resize((20, 64), MODE.BICUBIC),
    "nearest": lambda T: T.Resize(11, MODE.NEAREST),
    "aliased": lambda T: T.Resize(13, antialias=False),
    "center": lambda T: T.CenterCrop(32),
    "crop": lambda T: T.RandomCrop(28, padding=4, padding_mode="reflect"),
    "resized crop": lambda T: T.RandomResizedCrop(24),
    "flips": lambda T: T.Compose([T.RandomHorizontalFlip(0.9), T.RandomVerticalFlip(0.9)]),
    "rotation": lambda T: T.RandomRotation(30),
    "affine": lambda T: T.RandomAffine(15, (0.1, 0.1), (0.9, 1.1), 5, MODE.BILINEAR),
    "perspective": lambda T: T.RandomPerspective(p=1),
    "jitter": lambda T: T.ColorJitter(0.4, 0.4, 0.4, 0.1),
    "grey": lambda T: T.Grayscale(),
    "pad": lambda T: T.Pad((1, 2), padding_mode="edge"),
    "blur": lambda T: T.GaussianBlur(5),
    "five crops": lambda T: T.FiveCrop(9),
    "tones": lambda T: T.Compose([T.RandomInvert(1), T.RandomAutocontrast(1), T.RandomAdjustSharpness(2, 1)]),
}
POLICIES = "AutoAugment", "RandAugment", "TrivialAugmentWide", "RandomEqualize"


def on(kind, T, make, times=1):
    return lambda folder: [make(T)(IMAGES[kind]()) for _ in range(times)]


JOBS = {}
for T, version in (transforms, "v1"), (v2, "v2"):
    for kind in IMAGES:
        JOBS |= {f"{version} {name} {kind}": on(kind, T, make) for name, make in TRANSFORMS.items()}
    JOBS |= {f"{version} {name}": on("uint8", T, lambda T, name=name: getattr(T, name)(), 4) for name in POLICIES}


def job_augmix(folder):
    """In float64, since its shears land half way between pixels, where float32 may round either way."""
    return [v2.AugMix()(torch.rand(3, 30, 37, dtype=torch.float64)) for _ in range(4)]


def job_cifar(folder):
    class Small(datasets.CIFAR10):
        train_list = test_list = [["batch", None]]
        meta = {**datasets.CIFAR10.meta, "md5": None}

    (folder / Small.base_folder).mkdir()
    batch = {"data": np.resize(PIXELS, (4, 3072)), "labels": [0, 1, 1, 0]}
    (folder / Small.base_folder / "batch").write_bytes(pickle.dumps(batch))
    (folder / Small.base_folder / "batches.meta").write_bytes(pickle.dumps({"label_names": ["cat", "dog"]}))
    prepare = v2.Compose([v2.ToImage(), v2.RandomCrop(32, 4), v2.ToDtype(torch.float32, scale=True)])
    return list(DataLoader(Small(folder, transform=prepare), 2))


def job_image_folder_in_workers(folder):
    for number in range(4):
        (folder / f"class {number % 2}").mkdir(exist_ok=True)
        Image.fromarray(PIXELS[number:]).save(folder / f"class {number % 2}" / f"{number}.png")
    prepare = v2.Compose([v2.ToImage(), v2.RandomResizedCrop(8), v2.ToDtype(torch.float32, scale=True)])
    return list(DataLoader(datasets.ImageFolder(folder, prepare), 2, shuffle=True, num_workers=1))


def job_fake_data(folder):
    return datasets.FakeData(3, (3, 8, 8), transform=transforms.PILToTensor())[1]


def job_grid_and_saved_picture(folder):
    batch = torch.randn(5, 1, 6, 7)
    utils.save_image(batch, folder / "grid.png", nrow=3, normalize=True)
    grid = utils.make_grid(batch, padding=1, normalize=True, scale_each=True, pad_value=0.5)
    return grid, transforms.ToPILImage()(grid), Image.open(folder / "grid.png").copy()


def job_boxes_and_masks(folder):
    boxes = tv_tensors.BoundingBoxes([[2, 3, 20, 25], [9, 1, 30, 12]], format="XYXY", canvas_size=(30, 37))
    image, mask = tv_tensors.Image(IMAGES["uint8"]()), tv_tensors.Mask(IMAGES["uint8"]()[0] // 64)
    augment = v2.Compose([v2.RandomResizedCrop(20), v2.RandomHorizontalFlip(1), v2.SanitizeBoundingBoxes()])
    moved = augment(image, {"boxes": boxes, "labels": torch.arange(2), "mask": mask})
    drawn = utils.draw_bounding_boxes(image, boxes, colors="red"), utils.draw_segmentation_masks(image, mask == 1)
    return moved, drawn, repr(boxes), image + 1, image.clone(), ops.box_iou(boxes, boxes)


def job_batch_augmentation(folder):
    batch, labels = torch.rand(4, 3, 8, 8), torch.tensor([0, 2, 1, 1])
    mixed = [kind(num_classes=3)(batch, labels) for kind in (v2.MixUp, v2.CutMix)]
    return mixed, transforms.RandomErasing(1, value="random")(batch), v2.GaussianNoise()(batch)


def job_small_resnet_step(folder):
    model = models.ResNet(models.resnet.BasicBlock, [1, 1, 1, 1], num_classes=4)
    prepare = models.ResNet18_Weights.DEFAULT.transforms(crop_size=40, resize_size=44)
    output = model(torch.stack([prepare(IMAGES[kind]()) for kind in ("PIL", "float")]))
    output.square().sum().backward()
    return repr(model), output, model.fc.weight.grad, model.bn1.running_var
