#!/usr/bin/env python3
"""Checks kymoprof on an NVIDIA GPU, in under ten minutes. Use the Python that has PyTorch.

Name steps to run only those. It changes no setting of the GPU.
"""

import argparse
import os
import platform
import shutil
import sys
import time
import traceback
from pathlib import Path

import counter_steps
import cuda_steps
import nvml_steps
import torch_steps
from kit import KYMOPROF, Failure, Kit, Skip

TOTAL_SECONDS = 570


def machine(kit):
    kit.note("system", f"{platform.platform()}, Python {platform.python_version()}")
    kit.note("kymoprof", kit.run(KYMOPROF, "--version").strip())
    if nvcc := cuda_steps.find_nvcc():
        kit.note("nvcc", kit.run(nvcc, "--version").splitlines()[-1])
    if shutil.which("nvidia-smi"):
        query = "--query-gpu=name,uuid,driver_version,mig.mode.current"
        kit.note("GPUs", kit.run("nvidia-smi", query, "--format=csv", status=None).strip())
    parameters = Path("/proc/driver/nvidia/params")
    lines = parameters.read_text().splitlines() if parameters.exists() else []
    kit.note("permissions", [line for line in lines if "Profiling" in line] or "unknown")
    kit.say(kit.run(KYMOPROF, "doctor"))


# Each has the most seconds that it may take.
STEPS = {
    "machine": (machine, 30),
    "known": (cuda_steps.known_work, 90),
    "graphs": (cuda_steps.graphs, 30),
    "endings": (cuda_steps.endings, 60),
    "launches": (cuda_steps.launch_cost, 45),
    "power": (nvml_steps.power, 45),
    "raw": (cuda_steps.raw_records, 30),
    "counters": (counter_steps.counters, 45),
    "torch": (torch_steps.training, 300),
    "torch-cost": (torch_steps.torch_cost, 300),
}


def take_step(kit, name, deadline):
    step, seconds = STEPS[name]
    kit.say(f"== {name}")
    kit.deadline = min(deadline, time.monotonic() + seconds)
    try:
        step(kit)
    except Skip as reason:
        kit.count("skipped", name, reason)
    except Failure as reason:
        kit.count("failed", name, reason)
    except Exception:  # a report without the rows that the step looks for; the others still run
        kit.count("failed", name, traceback.format_exc())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default="results", help="an empty folder")
    parser.add_argument("--standin", type=Path, help="try the kit on a build's tests/standin")
    parser.add_argument("steps", nargs="*", metavar="|".join(STEPS))
    arguments = parser.parse_args()
    if unknown := set(arguments.steps) - set(STEPS):
        parser.error(f"there is no step {', '.join(unknown)}")
    arguments.output.mkdir(parents=True, exist_ok=True)
    if any(arguments.output.iterdir()):
        parser.error(f"{arguments.output} is not empty; name another folder with -o")

    kit, start = Kit(arguments.standin and arguments.standin.resolve()), time.monotonic()
    os.chdir(arguments.output)
    if kit.standin:
        kit.say("These are stand-ins: not run on hardware.")
    for name in arguments.steps or STEPS:
        take_step(kit, name, start + TOTAL_SECONDS)
    for program in Path().glob("known-*"):
        program.unlink()
    kit.say(f"It took {time.monotonic() - start:.0f} s. Reports and logs are in {Path.cwd()}.")
    kit.say(", ".join(f"{kit.tally[word]} {word}" for word in ("passed", "failed", "skipped")))
    return int(kit.tally["failed"] > 0 or kit.tally["passed"] == 0)


if __name__ == "__main__":
    sys.exit(main())
