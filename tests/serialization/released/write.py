"""What version 0.1.0 wrote to the files beside this one, when it ran this."""

import pickle
from pathlib import Path


def contents(torch):
    torch.manual_seed(0)
    nn = torch.nn
    model = nn.Sequential(nn.Conv1d(2, 2, 1), nn.LayerNorm(4), nn.TransformerEncoderLayer(4, 2, 4, 0.0, "gelu"))
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.randn(3, 2, 4)).square().sum().backward()
    optimizer.step()
    x = torch.arange(6.0).view(2, 3).t().requires_grad_()
    functions = [torch.tanh, torch.tensor, torch.flatten, torch.add, nn.functional.conv1d, torch.linalg.norm]
    constants = [x.shape, x.dtype, x.device]
    generator = torch.Generator().manual_seed(3)
    return model, optimizer, x, x.detach().max(0), functions, constants, generator


if __name__ == "__main__":
    import minigrad

    minigrad.save(contents(minigrad), Path(__file__).with_name("saved.pt"))
    Path(__file__).with_name("pickled.pkl").write_bytes(pickle.dumps(contents(minigrad)))
    row = minigrad.tensor([1, 2], dtype=minigrad.int16)
    minigrad.save([row.untyped_storage(), row.storage()], Path(__file__).with_name("storages.pt"))
