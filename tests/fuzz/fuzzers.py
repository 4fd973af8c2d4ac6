"""A target NAME is fuzz_NAME.c, with seeds/NAME.py, and perhaps findings/NAME/ and NAME.dict."""

import contextlib
import runpy
from pathlib import Path

HERE = Path(__file__).resolve().parent
NAMES = sorted(path.stem.removeprefix("fuzz_") for path in HERE.glob("fuzz_*.c"))
LIMITS = ("-timeout=0", "-rss_limit_mb=2048", "-malloc_limit_mb=512")


def make_seeds(name, folder):
    """A seed script's `make` writes its seeds, and nothing else, into the current folder."""
    folder.mkdir(parents=True)
    with contextlib.chdir(folder):
        runpy.run_path(HERE / "seeds" / f"{name}.py")["make"]()
    return sorted(folder.iterdir())


def findings(name):
    return sorted((HERE / "findings" / name).glob("*"))
