"""Environments for programs that use a device: PoCL, and the stand-ins for NVIDIA's libraries."""

import os
import re
from collections import defaultdict
from pathlib import Path

import pytest
from harness import BUILD, diagnosis, program, record, run, tuples

STANDIN = BUILD / "tests" / "standin"
CUDA_PROGRAM = STANDIN / "cuda_program"
SCRIPTED = STANDIN / "scripted"
OPENCL_PROGRAM = program("opencl")
AGENT = BUILD / "lib/kymoprof/libkymoprof-agent.so"
TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
POCL_ICD = Path("/etc/OpenCL/vendors/pocl.icd")


def standins(*folders, **settings):
    """An environment that finds these stand-ins first. `fail="x=1"` sets STANDIN_FAIL."""
    path = ":".join(str(STANDIN / folder) for folder in folders)
    named = {f"STANDIN_{name.upper()}": str(text) for name, text in settings.items()}
    return os.environ | {"LD_LIBRARY_PATH": path} | named


def cuda(major=13, **settings):
    library = STANDIN / f"cupti-{major}/libcupti.so.{major}"
    return standins("driver", library.parent, **settings) | {"KYMOPROF_CUPTI": str(library)}


def record_script(script, *options, major=13, program=SCRIPTED, check=True, **settings):
    """Records the steps of scripted.c, and checks that it prints what it prints without us."""
    words, log = (program, *script.split()), settings.pop("log", None)
    bare = run(*words, env=cuda(major, **settings))
    env = cuda(major, **settings, **({"log": log} if log else {}))
    result = record(*options, *words, env=env, check=check)
    assert result.stdout == bare.stdout
    return result


def kernel_counts():
    return dict(tuples("SELECT name, count(duration_ns) FROM kernels GROUP BY 1"))


def causes_of_lost_events():
    return {cause for (cause,) in tuples("SELECT cause FROM losses WHERE effect = 'events'")}


def logged_calls():
    return [line.split()[1] for line in Path("log").read_text().splitlines()]


def pocl(**variables):
    """An environment with PoCL as the only OpenCL driver. Compiled kernels are cached."""
    own = {"OCL_ICD_VENDORS": POCL_ICD.name, "POCL_CACHE_DIR": str(BUILD / "pocl-cache")}
    return os.environ | own | variables


def read_pocl_log(path="pocl_trace_events.log"):
    """Returns the kind, name and duration of each command in PoCL's own log, ordered by start."""
    events = defaultdict(dict)
    for line in Path(path).read_text().splitlines():
        cells = line.split(" | ")
        if cells[0].isdigit():
            name = re.search(r"name=(\w+)", line)
            events[cells[1]] |= {"kind": cells[4], "name": name and name[1]}
            events[cells[1]][cells[5].strip(" |")] = int(cells[0])
    ordered = sorted(events.values(), key=lambda event: event["running"])
    return [(e["kind"], e["name"], e["complete"] - e["running"]) for e in ordered]


needs_cuda_standin = pytest.mark.skipif(
    not CUDA_PROGRAM.exists(), reason="CUPTI's headers were not found at build time"
)
needs_nvml_standin = pytest.mark.skipif(
    not (STANDIN / "nvml-new").exists(), reason="NVML's header was not found at build time"
)
needs_pocl = pytest.mark.skipif(
    not (OPENCL_PROGRAM.exists() and POCL_ICD.exists()), reason="PoCL is not installed"
)
needs_no_driver = pytest.mark.skipif(
    diagnosis()["nvidia driver"]["status"] != "unavailable", reason="this machine has a GPU driver"
)
