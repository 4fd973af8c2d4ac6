"""Holds CUPTI's range profiler against arithmetic. No command of kymoprof uses it yet."""

import json
from pathlib import Path

from cuda_steps import find_nvcc
from kit import FOLDER, Skip

ONE_PASS = ["gpu__time_duration.sum", "dram__bytes_read.sum", "dram__bytes_write.sum"]
OPERATIONS = "smsp__sass_thread_inst_executed_op_ffma_pred_on.sum"
REPLAYED = [*ONE_PASS, OPERATIONS, "sm__throughput.avg.pct_of_peak_sustained_elapsed"]


def build(kit):
    nvcc = find_nvcc()
    if kit.standin or not nvcc:
        raise Skip("it needs nvcc and a real GPU")
    toolkit, program = Path(nvcc).resolve().parent.parent, Path("known-counters").resolve()
    folders = [toolkit / "lib64", toolkit / "extras/CUPTI/lib64"]
    flags = [f"-I{toolkit / 'extras/CUPTI/include'}", *(f"-L{folder}" for folder in folders)]
    flags += [f"-Xlinker=-rpath={folder}" for folder in folders]
    kit.run(nvcc, "-O2", "-arch=native", "-o", program, FOLDER / "counters.cu", "-lcupti", *flags)
    return program


def counters(kit):
    program = build(kit)
    for name, metrics in {"one pass": ONE_PASS, "replay": REPLAYED}.items():
        found = json.loads(kit.run(program, *metrics))
        kit.check(f"{name}, passes", (found["passes"] == 1) == (name != "replay"), found["passes"])
        kit.expect(f"{name}, a cell raised once", found["incremented_to"], 1)
        kit.expect(f"{name}, kernels traced meanwhile", found["traced_kernels"], 2)
        for metric in ONE_PASS[1:]:
            share = float(found["increment"][metric]) / (4 * found["cells"])
            kit.check(f"{name}, {metric}", abs(share - 1) < 0.05, f"{share:.3f} of the array")
    counted = float(found["multiply_add"][OPERATIONS])
    kit.expect("replay, multiply-adds", counted, found["cells"] * found["steps"])
