"""Writes a trace with the layout and event mix of torch.profiler's, and with random times."""

import random
from collections.abc import Iterator
from pathlib import Path

PID = 2910249
OPERATORS_PER_STEP = 900
OPERATORS = ["add_", "addmm", "convolution", "copy_", "empty", "mul", "relu_", "sum", "t", "view"]
CALLS = ["cudaLaunchKernel", "cudaStreamIsCapturing", "cudaEventRecord", "cudaFuncSetAttribute"]


def kernel_name(number: int) -> str:
    functor = f"at::native::Functor{number}<float>, at::detail::Array<char*, {number % 4}>"
    return f"void at::native::vectorized_elementwise_kernel<4, {functor} >(int, {functor})"


def span(category: str, name: str, place: str, start_ns: int, duration_ns: int, args: str) -> str:
    return (
        f'  {{\n    "ph": "X", "cat": "{category}", "name": "{name}", {place},\n'
        f'    "ts": {start_ns // 1000}.{start_ns % 1000:03}, "dur": {duration_ns / 1000:.3f},\n'
        f'    "args": {{\n      {args}\n    }}\n  }},\n'
    )


def flow(phase: str, correlation: int, place: str, start_ns: int) -> str:
    return (
        f'  {{\n    "ph": "{phase}", "id": {correlation}, {place}, '
        f'"ts": {start_ns // 1000}.{start_ns % 1000:03},\n'
        '    "cat": "ac2g", "name": "ac2g", "bp": "e"\n  },\n'
    )


class Training:
    def __init__(self) -> None:
        self.random = random.Random(1)
        self.now_ns = 4458676400000000
        self.correlation = self.kernel_count = 0
        self.host = f'"pid": {PID}, "tid": {PID}'

    def launch(self, layer: int, start_ns: int) -> Iterator[str]:
        device = '"pid": 0, "tid": 7'
        begins_ns = start_ns + self.random.randrange(5000, 900000)
        args = (
            f'"External id": {self.correlation // 3},      "queued": 0, "device": 0, "context": 1,'
            f'      "stream": 7, "correlation": {self.correlation},      "registers per thread": '
            f'{16 + layer % 200},      "shared memory": {layer % 5 * 4096},      "blocks per SM": '
            f'{layer / 108:.6f},      "warps per SM": {layer / 27:.6f},      "grid": [{layer + 1},'
            ' 1, 1],      "block": [128, 1, 1],      "est. achieved occupancy %": 63'
        )
        duration_ns = 1500 + layer * 100 + self.random.randrange(3000)
        self.kernel_count += 1
        yield span("kernel", kernel_name(layer % 120), device, begins_ns, duration_ns, args)
        yield flow("f", self.correlation, device, begins_ns)

    def operator(self, layer: int) -> Iterator[str]:
        start_ns, duration_ns = self.now_ns, self.random.randrange(40000, 200000)
        self.now_ns += duration_ns + self.random.randrange(20000)
        for depth in range(5):
            inset_ns = depth * 2000 + self.random.randrange(1000)
            name = f"aten::{OPERATORS[(layer * 7 + depth * (layer % 11)) % len(OPERATORS)]}"
            number = self.correlation * 2 + depth
            args = f'"External id": {number},"Record function id": 0, "Ev Idx": {number - 1}'
            yield span(
                "cpu_op", name, self.host, start_ns + inset_ns, duration_ns - 2 * inset_ns, args
            )
        for call in range(3):
            self.correlation += self.random.randrange(1, 4)
            begins_ns = start_ns + 10000 + call * 6000 + self.random.randrange(1000)
            name = CALLS[call and 1 + (layer + call) % 3]
            args = f'"External id": {layer},      "cbid": 211, "correlation": {self.correlation}'
            if call == 0:
                yield from self.launch(layer, begins_ns)
            yield span(
                "cuda_runtime", name, self.host, begins_ns, self.random.randrange(5000), args
            )
            yield flow("f" if call else "s", self.correlation, self.host, begins_ns)

    def step(self, number: int) -> str:
        start_ns = self.now_ns
        events = [event for layer in range(OPERATORS_PER_STEP) for event in self.operator(layer)]
        name = f"ProfilerStep#{number}"
        events.append(
            span("user_annotation", name, self.host, start_ns, self.now_ns - start_ns, "")
        )
        return "".join(events)


def write(path: Path, size_bytes: int) -> int:
    """Returns the number of kernels in the trace."""
    training = Training()
    with path.open("w") as file:
        written = file.write('{\n  "schemaVersion": 1,\n  "traceEvents": [\n')
        number = 0
        while written < size_bytes:
            number += 1
            written += file.write(training.step(number))
        file.write(
            f'  {{"name": "process_name", "ph": "M", "pid": {PID}, "args": {{"name": "python"}}}}\n'
            '  ],\n  "baseTimeNanoseconds": 1711964646000000000\n}\n'
        )
    return training.kernel_count
