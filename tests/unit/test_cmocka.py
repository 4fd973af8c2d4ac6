"""Runs each cmocka test as a pytest test."""

import functools
import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import TIMEOUT_S, program

pytestmark = pytest.mark.reading

CASES = [
    (source.stem, name)
    for source in sorted(Path(__file__).parent.glob("test_*.c"))
    for name in re.findall(r"^TEST\((\w+)\)", source.read_text(), re.MULTILINE)
]


@functools.cache
def results_of(suite):
    return subprocess.run(
        [program(suite)],
        env=os.environ | {"CMOCKA_MESSAGE_OUTPUT": "TAP"},
        capture_output=True,
        text=True,
        timeout=TIMEOUT_S,
    )


@pytest.mark.parametrize(("suite", "name"), CASES)
def test_unit(suite, name):
    result = results_of(suite)
    if re.search(rf"# SKIP {name}$|{name} # SKIP", result.stdout, re.MULTILINE):
        pytest.skip("the header that it compares with was not found at build time")
    assert re.search(rf"^ok \d+ - {name}$", result.stdout, re.MULTILINE), result.stdout
    assert "Sanitizer" not in result.stderr
