"""The planted faults in PyTorch."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from tools.planted import Loop

GPU = "cuda"


def _network(width: int, depth: int) -> nn.Module:
    layers = [layer for _ in range(depth) for layer in (nn.Linear(width, width), nn.ReLU())]
    return nn.Sequential(*layers).to(GPU)


class _Trainer:
    def __init__(self, width: int, depth: int) -> None:
        self.model = _network(width, depth)
        self.optimiser = torch.optim.SGD(self.model.parameters(), 1e-3, momentum=0.9)

    def step(self, batch: Tensor) -> Tensor:
        self.optimiser.zero_grad()
        loss = self.model(batch).square().mean()  # launch_bound
        loss.backward()  # launch_bound
        self.optimiser.step()  # launch_bound
        return loss.detach()


class _Samples(Dataset):
    def __len__(self) -> int:
        return 16 * 24

    def __getitem__(self, index: int) -> Tensor:
        values = np.random.default_rng(index).random((64, 2048), dtype=np.float32)
        return torch.from_numpy(np.sort(np.exp(values)))  # host_work


def _as_graph(work: Loop) -> Loop:
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.stream(side):
        for _ in range(3):
            work()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph):
        work()
    return lambda: (graph.replay(), work)  # `work` holds the tensors that the graph uses


def normalising_in_numpy(round_trips: bool = True) -> Loop:
    model, start = _network(2048, 2).requires_grad_(False), torch.rand(2048, 2048, device=GPU)

    def loop() -> None:
        x = start
        for _ in range(10):
            x = model(x)
            if round_trips:
                on_host = x.cpu().numpy()  # round_trips
                x = torch.from_numpy(on_host / 2).to(GPU)  # round_trips
            else:
                x = x / 2

    return loop


def samples_one_by_one(small_copies: bool = True) -> Loop:
    model, samples = _network(2048, 1).requires_grad_(False), list(torch.rand(128, 2048))

    def loop() -> None:
        for _ in range(6):
            if small_copies:
                batch = torch.stack([sample.to(GPU) for sample in samples])  # small_copies
            else:
                batch = torch.stack(samples).to(GPU)
            model(batch)

    return loop


def pinning_each_batch(repeated_pinning: bool = True) -> Loop:
    batch, runtime = torch.rand(8192, 4096), torch.cuda.cudart()

    def loop() -> None:
        for step in range(12):
            if repeated_pinning or step == 0:
                runtime.cudaHostRegister(batch.data_ptr(), batch.nbytes, 0)  # repeated_pinning
            batch.to(GPU).sum()
            if repeated_pinning or step == 11:
                runtime.cudaHostUnregister(batch.data_ptr())  # repeated_pinning

    return loop


def emptying_the_cache(repeated_allocation: bool = True) -> Loop:
    trainer, batch = _Trainer(2048, 4), torch.rand(4096, 2048, device=GPU)

    def loop() -> None:
        for _ in range(10):
            trainer.step(batch)  # repeated_allocation
            if repeated_allocation:
                torch.cuda.empty_cache()  # repeated_allocation

    return loop


def training_from_pageable_memory(pageable_copies: bool = True) -> Loop:
    trainer, batch = _Trainer(1024, 3), torch.rand(32768, 1024)
    batch = batch if pageable_copies else batch.pin_memory()

    def loop() -> None:
        for _ in range(8):
            trainer.step(batch.to(GPU))  # pageable_copies

    return loop


def a_loss_for_each_step(host_waits: bool = True) -> Loop:
    trainer, batch = _Trainer(2048, 3), torch.rand(8192, 2048, device=GPU)
    keys = np.random.default_rng(0).random(60_000)

    def loop() -> None:
        losses = []
        for _ in range(12):
            np.sort(keys, kind="stable")
            loss = trainer.step(batch)
            losses.append(loss.item() if host_waits else loss)  # host_waits

    return loop


def copies_on_the_default_stream(no_overlap: bool = True) -> Loop:
    trainer, batch = _Trainer(1024, 3), torch.rand(32768, 1024).pin_memory()
    compute = torch.cuda.current_stream()
    upload = compute if no_overlap else torch.cuda.Stream()

    def loop() -> None:
        for _ in range(16):
            with torch.cuda.stream(upload):
                x = batch.to(GPU, non_blocking=True)  # no_overlap
            compute.wait_stream(upload)
            x.record_stream(compute)
            trainer.step(x)

    return loop


def training_a_small_network(launch_bound: bool = True) -> Loop:
    trainer, batch = _Trainer(128, 8), torch.rand(32, 128, device=GPU)

    def step() -> None:
        trainer.step(batch)  # launch_bound

    run = step if launch_bound else _as_graph(step)
    return lambda: [run() for _ in range(10)]


def a_loader_with_no_workers(host_work: bool = True) -> Loop:
    trainer = _Trainer(2048, 8)
    workers = {} if host_work else {"num_workers": 12, "persistent_workers": True}
    loader = DataLoader(_Samples(), batch_size=16, pin_memory=True, **workers)

    def loop() -> None:
        for batch in loader:  # host_work
            trainer.step(batch.to(GPU, non_blocking=True).view(-1, 2048))

    return loop


def pageable_memory_and_a_slow_transform(
    pageable_copies: bool = True, host_work: bool = True
) -> Loop:
    model, batch = _network(2048, 1).requires_grad_(False), torch.rand(8192, 2048)
    batch = batch if pageable_copies else batch.pin_memory()
    keys = np.random.default_rng(0).random(150_000)

    def loop() -> None:
        for _ in range(8):
            if host_work:
                np.sort(keys, kind="stable")  # host_work
            model(batch.to(GPU))  # pageable_copies

    return loop


def healthy_training() -> Loop:
    trainer, batch = _Trainer(4096, 3), torch.rand(4096, 4096, device=GPU)
    return lambda: [trainer.step(batch) for _ in range(8)]


def healthy_loader() -> Loop:
    trainer = _Trainer(2048, 6)
    loader = DataLoader(_Samples(), 16, num_workers=12, pin_memory=True, persistent_workers=True)

    def loop() -> None:
        for batch in loader:
            trainer.step(batch.to(GPU, non_blocking=True).view(-1, 2048).repeat(12, 1))

    return loop
