"""Trains a small network on data that is slow to load, so the profiler has something to find.

It uses a GPU if there is one. Under torchrun, it trains on all ranks.
"""

import argparse
import contextlib
import os

import torch

STEPS = 100
BATCH = 16
HAS_GPU = torch.cuda.is_available()


class Tones(torch.utils.data.Dataset[tuple[torch.Tensor, int]]):
    def __len__(self) -> int:
        return STEPS * BATCH

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        pitch = index % 8
        sound = torch.sin(torch.arange(32768) * (pitch + 1) / 200) + torch.randn(32768)
        return torch.fft.rfft(sound).abs()[:256].log1p(), pitch


def named(name: str) -> contextlib.AbstractContextManager[None]:
    """A PyTorch without CUDA has no NVTX."""
    return torch.cuda.nvtx.range(name) if HAS_GPU else contextlib.nullcontext()


def train() -> float:
    local_rank = int(os.environ.get("LOCAL_RANK", 0))
    device = torch.device("cuda", local_rank) if HAS_GPU else torch.device("cpu")
    layers = (torch.nn.Linear(256, 1024), torch.nn.ReLU(), torch.nn.Linear(1024, 8))
    model: torch.nn.Module = torch.nn.Sequential(*layers).to(device)
    if torch.distributed.is_initialized():
        model = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    batches = iter(torch.utils.data.DataLoader(Tones(), BATCH, num_workers=1))
    for step in range(STEPS):
        with named(f"iteration {step}"):
            sounds, pitches = next(batches)
            loss = torch.nn.functional.cross_entropy(model(sounds.to(device)), pitches.to(device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    return loss.item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trace", metavar="FILE", help="write a trace with torch.profiler")
    trace = parser.parse_args().trace
    with contextlib.ExitStack() as stack:
        if torch.distributed.is_torchelastic_launched():
            torch.distributed.init_process_group("nccl" if HAS_GPU else "gloo")
            stack.callback(torch.distributed.destroy_process_group)
        if trace:
            stack.enter_context(
                torch.profiler.profile(on_trace_ready=lambda done: done.export_chrome_trace(trace))
            )
        print(f"loss: {train():.3f}")


if __name__ == "__main__":
    main()
