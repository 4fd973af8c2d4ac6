"""Runs the commands of the documentation as they are written, on the packages of `make dist`."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import BUILD, SOURCE

DEB = next(BUILD.glob("dist/kymoprof_*.deb"), None)
TARBALL = next(BUILD.glob("dist/kymoprof-*-linux-*.tar.gz"), None)
needs_packages = pytest.mark.skipif(not (DEB and TARBALL), reason="it needs `make dist`")

# A stand-in browser. It reads the page, and then stops `view` as a user would.
BROWSER = """
import json, os, signal, sys, urllib.request
try:
    get = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    page = get(sys.argv[1])
    assert b"<script" in page.read()
    report = json.load(get(page.url + "api/report"))
    for name in ("hotspots", "leaks", "ranges", "kernels"):
        report[name] = json.load(get(f"{page.url}api/stats?report={name}"))["rows"]
    with open("viewed.json", "w") as file:
        json.dump(report, file)
finally:
    os.kill(os.getppid(), signal.SIGTERM)
"""


def commands(page, heading=None, language="sh"):
    """Joins the code blocks of a page or of one section into a script. The section "" is the text
    before the first heading."""
    _, *parts = re.split(r"^## (.*)\n", "## \n" + (SOURCE / page).read_text(), flags=re.MULTILINE)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    text = "".join(sections.values()) if heading is None else sections[heading]
    blocks = re.findall(f"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert blocks, f"{page} has no commands there"
    return "".join(blocks)


def write_program(path, text, interpreter="/bin/sh"):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(f"#!{interpreter}\n{text}\n")
    Path(path).chmod(0o755)


def add_browser():
    """Installs the stand-in browser, and returns the variable that makes `view` use it."""
    write_program("tools/browser", BROWSER, os.path.realpath(sys.executable))
    return {"BROWSER": "tools/browser"}


def viewed(folder="."):
    """What the browser saw last."""
    return json.loads(Path(folder, "viewed.json").read_text())


def needs_programs(*names):
    missing = [name for name in names if not shutil.which(name)]
    return pytest.mark.skipif(bool(missing), reason=f"{' and '.join(missing)} is not installed")
