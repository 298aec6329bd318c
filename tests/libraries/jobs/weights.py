"""safetensors, and the storages that it reads through."""

import copy
import io
import json
import struct

import torch
from safetensors import safe_open
from safetensors.torch import load, load_file, load_model, save, save_file, save_model
from torch import nn


def tensors():
    kinds = torch.float64, torch.float32, torch.float16, torch.int64, torch.int32, torch.uint8, torch.bool
    odd = {"scalar": torch.tensor(2.0), "empty": torch.zeros(0, 3)}
    return {str(kind): (torch.rand(3, 5) * 9).to(kind) for kind in kinds} | odd


def job_round_trip(folder):
    save_file(values := tensors(), folder / "a.safetensors")
    from_bytes = sorted(load(save(values)).items())  # in no fixed order
    return (folder / "a.safetensors").read_bytes(), load_file(folder / "a.safetensors"), from_bytes


def job_slices_and_metadata(folder):
    save_file(tensors(), folder / "a.safetensors", {"format": "pt"})
    with safe_open(folder / "a.safetensors", "pt") as file:
        part = file.get_slice("torch.float32")
        return file.metadata(), part[1:, :2], part[...], part[0], file.get_tensor("scalar")


def job_writes_stay_out_of_the_file(folder):
    save_file(tensors(), folder / "a.safetensors")
    weight = load_file(folder / "a.safetensors")["torch.float32"].mul_(2)
    return weight, load_file(folder / "a.safetensors"), weight.untyped_storage().nbytes(), weight.storage_offset()


def job_views_of_a_loaded_tensor_stay_views(folder):
    save_file(tensors(), folder / "a.safetensors")
    weight = load_file(folder / "a.safetensors")["torch.float32"]
    torch.save([weight, weight[1]], buffer := io.BytesIO())
    copies = copy.deepcopy([weight, weight[1]]), torch.load(io.BytesIO(buffer.getvalue()))
    return [(row.zero_(), whole) for whole, row in copies]


def job_floats_at_an_odd_place(folder):
    header = json.dumps({"w": {"dtype": "F32", "shape": [2, 2], "data_offsets": [0, 16]}}).encode().ljust(101)
    (folder / "a.safetensors").write_bytes(struct.pack("<Q", 101) + header + struct.pack("<4f", 1, 2, 3, 4))
    weight = load_file(folder / "a.safetensors")["w"]
    return weight @ weight, weight.add_(1)


def job_tied_model(folder):
    first, second = (nn.Sequential(nn.Embedding(5, 3), nn.Linear(3, 5)) for _ in range(2))
    first[1].weight, second[1].weight = first[0].weight, second[0].weight
    save_model(first, folder / "a.safetensors")
    return load_model(second, folder / "a.safetensors"), second.state_dict(), list(load_file(folder / "a.safetensors"))


def job_shared_file(folder):
    storage = torch.UntypedStorage.from_file(str(folder / "bytes"), True, 8)
    torch.asarray(storage[2:6], dtype=torch.uint8).fill_(7)
    return (folder / "bytes").read_bytes(), storage[1:3].tolist()
