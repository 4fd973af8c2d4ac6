"""The kit for GPU machines, tried on the stand-ins. Nothing here ran on a GPU."""

import os
import re
import shutil
import sys

import pytest
from gpu import STANDIN, TOOLKIT, needs_cuda_standin, needs_nvml_standin
from harness import BUILD, SOURCE, run

pytestmark = [pytest.mark.real, needs_cuda_standin, needs_nvml_standin]
needs_nvcc = pytest.mark.skipif(
    not (shutil.which("nvcc") or (TOOLKIT / "bin/nvcc").exists()), reason="nvcc is not installed"
)


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made") / "kit"
    run(SOURCE / "scripts/gpu_kit.sh", BUILD, folder)
    return folder.rename(tmp_path_factory.mktemp("copied") / "kit")


def run_kit(kit, *steps, **variables):
    words = (sys.executable, kit / "run.py", "--standin", STANDIN, *steps)
    return run(*words, env=os.environ | variables, check=False)


def test_the_kit_is_small_and_needs_only_the_c_library(kit):
    assert sum(path.stat().st_size for path in kit.rglob("*")) < 50e6
    libraries = re.findall(r"(\w+)\.so\S* => (.*) ", run("ldd", kit / "bin/kymoprof").stdout)
    assert {name for name, path in libraries if str(kit) not in path} <= {"libc", "libm"}


@needs_nvcc
def test_every_cuda_check_passes(kit):
    result = run_kit(
        kit, "machine", "known", "graphs", "endings", "launches", "power", "raw", "counters"
    )
    assert "not run on hardware" in result.stdout
    assert result.stdout.endswith("\n55 passed, 0 failed, 0 skipped\n"), result.stdout
    assert result.returncode == 0


@needs_nvcc
def test_the_kit_fails_when_records_are_lost(kit):
    result = run_kit(kit, "known", STANDIN_ROOM="100")
    assert result.returncode == 1 and "failed   static, all kernels" in result.stdout
