"""A first training loop, as most of us write it. It saves the profile that is beside this file."""

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

images, labels = torch.rand(1536, 3, 128, 128), torch.randint(10, (1536,))
loader = DataLoader(TensorDataset(images, labels), batch_size=256, shuffle=True)
model = nn.Sequential(
    nn.Conv2d(3, 64, 5, stride=2),
    nn.ReLU(),
    nn.Conv2d(64, 128, 3),
    nn.ReLU(),
    nn.AdaptiveAvgPool2d(1),
    nn.Flatten(),
    nn.Linear(128, 10),
).cuda()
optimiser = torch.optim.SGD(model.parameters(), lr=0.01)


def step(batch: torch.Tensor, truth: torch.Tensor) -> float:
    loss = nn.functional.cross_entropy(model(batch.cuda()), truth.cuda())
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    return loss.item()


def epoch() -> list[float]:
    return [step(batch, truth) for batch, truth in loader]


epoch()  # warms up
with torch.profiler.profile(with_stack=True) as profiler:
    epoch()
profiler.export_chrome_trace("train.json.gz")
