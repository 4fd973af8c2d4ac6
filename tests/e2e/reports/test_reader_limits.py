"""Small reports that expand enormously, read under caps on memory and CPU time."""

import os
import re
import resource
import struct
import zlib
from pathlib import Path

import pytest
from harness import REPORT, kymoprof, program, run, value

MOST_MEMORY, MOST_SECONDS = 1 << 30, 30
FULL = 1 << 16
STRINGS, LOCATIONS, LINES, STACKS, SOURCES, PROCESSES, THREADS, COVERAGE = 2, 4, 5, 6, 7, 9, 10, 12
SAMPLES, RANGES, CALLS, KERNELS, COUNTERS, ITERATIONS = 13, 15, 16, 17, 20, 21
KEY = 31

pytestmark = [pytest.mark.measures, pytest.mark.unhurried]


def varint(number):
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def zigzag(number):
    return 2 * number if number >= 0 else -2 * number - 1


def repeated(byte, count):
    """Returns a zstd frame of one repeated byte, or the plain bytes if they are no longer."""
    sizes = [min(count - start, 1 << 17) for start in range(0, count, 1 << 17)]
    blocks = (
        (size << 3 | 2 | (i == len(sizes) - 1)).to_bytes(3, "little") + bytes([byte])
        for i, size in enumerate(sizes)
    )
    return b"\x28\xb5\x2f\xfd\x00\x38" + b"".join(blocks) if count > 10 else bytes([byte]) * count


def entry(column, encoding, base, data=b""):
    return varint(column) + bytes([encoding]) + varint(zigzag(base)) + varint(len(data)) + data


def framed(table, rows, payload, flags=0, source=1, bounds=(0, 1 << 40), claimed=None):
    size = len(payload) if claimed is None else claimed
    fields = struct.pack(
        "<HHIQqqII", table, flags, rows, source, *bounds, size, zlib.crc32(payload)
    )
    header = b"\xf7kym\x9c\x03\xd1\x5e" + fields
    return header + struct.pack("<I", zlib.crc32(header)) + payload


def chunks(table, rows, columns, more=b"", **header):
    """A column is a constant, or a pair of its first value and its step."""
    made = b""
    for first in range(0, rows, FULL):
        count, payload = min(rows - first, FULL), more
        for column, given in columns.items():
            start, step = given if isinstance(given, tuple) else (given, 0)
            plane = repeated(zigzag(step), count) if step else b""
            payload += entry(column, 0x11 if step else 0, start + step * (first - 1), plane)
        made += framed(table, count, payload, flags=KEY in columns, **header)
    return made


def string(number, text):
    """An integer stands for a string of that many letters."""
    size = text if isinstance(text, int) else len(text)
    data = repeated(ord("a"), size) if isinstance(text, int) else text.encode()
    return chunks(STRINGS, 1, {0: number, 1: size}, entry(1, 0x80, size, data), bounds=[number] * 2)


def ranks(count):
    processes = chunks(PROCESSES, count, {0: (1, 1), 3: (0, 1), KEY: (1, 1)})
    return processes + chunks(THREADS, count, {0: (1, 1), 1: (1, 1), KEY: (1, 1)})


def chain(depth):
    """Stack N has N frames."""
    locations = chunks(LOCATIONS, depth, {0: (1, 1), 3: 1}, bounds=(1, depth))
    return string(1, "f") + locations + chunks(STACKS, depth, {0: (1, 1), 1: 1, 2: (1, 1)})


def samples(count, stack):
    return string(2, "cpu") + chunks(SAMPLES, count, {0: 1, 1: (0, 1), 2: 2, 3: 1, 6: stack})


def kernels(count, device=0, name=0):
    return chunks(KERNELS, count, {0: 1, 1: device, 3: (0, 2), 4: 1, 5: name, 6: (1, 1)})


def doubling_symbol(levels):
    """Returns a mangled name in which each template argument is a pair of the previous argument."""
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    return "_Z1f1PIiiE" + "".join(f"S_IS{digit}_S{digit}_E" for digit in digits[:levels])


MILLION = 10**6
BOMBS = {
    "rows": lambda: chunks(ITERATIONS, 1000 * FULL, {3: (0, 1), 4: (0, 9), 5: 5}),
    "text": lambda: (
        b"".join(string(n, (32 << 20) - n) for n in range(1, 100)) + kernels(99, name=(1, 1))
    ),
    "text-again-and-again": lambda: (
        chunks(STRINGS, 1, {0: 1, 1: 1}, entry(1, 0x80, 8 << 20, repeated(97, 8 << 20)))
        + kernels(FULL, name=(2, 1))
    ),
    "repeated-column": lambda: 15 * chunks(KERNELS, FULL, {}, entry(4, 0, 1) * 20000),
    "overlapping-chunks": lambda: (
        ranks(1) + framed(RANGES, 1, b"", claimed=8 << 20) * 200_000 + bytes(8 << 20)
    ),
    "deep-stacks": lambda: ranks(1) + chain(FULL) + samples(FULL, (1, 1)),
    "inlined-frames": lambda: (
        ranks(1)
        + chain(1)
        + chunks(LINES, FULL, {0: 1, 1: (0, 1), 2: 1, 4: (1, 1)})
        + chunks(STACKS, 500_000, {0: (2, 1), 1: 1, 2: 1})
        + samples(1, 5)
    ),
    "gaps-in-ids": lambda: b"".join(
        chunks(table, 1, {0: 1 << 24, 2: 1}, source=source)
        for source in range(500)
        for table in (STRINGS, LOCATIONS, STACKS)
    ),
    "missing-ranks": lambda: (
        string(1, ",".join(["0-999999"] * 9999))
        + chunks(SOURCES, 1, {11: 0, 12: MILLION, 14: 1, 16: 1, KEY: 1})
    ),
    "long-name": lambda: (
        ranks(1)
        + string(1, 1 << 20)
        + chunks(RANGES, 300_000, {0: 1, 1: (0, 9), 2: 5, 3: 0, 5: 1})
        + chunks(CALLS, 1, {0: 1, 1: 0, 2: 1, 5: 1})
        + kernels(1)
    ),
    "mangled-name": lambda: string(1, doubling_symbol(34)) + kernels(1, name=1),
    "devices": lambda: kernels(MILLION, device=(0, 1)),
    "lanes": lambda: ranks(1) + chunks(RANGES, MILLION, {0: 1, 1: 0, 2: 5, 3: (0, 1)}),
    "coverage": lambda: string(1, "cpu") + chunks(COVERAGE, 300_000, {1: 1, 3: (2, 1)}),
    "iterations-on-devices": lambda: (
        ranks(1)
        + kernels(30_000, device=(0, 1))
        + chunks(ITERATIONS, 100_000, {0: 1, 3: (0, 1), 4: (0, 9), 5: 5})
    ),
    "devices-that-wait": lambda: (
        ranks(1)
        + chunks(KERNELS, 30_000, {0: 1, 1: (0, 1), 3: 0, 4: 1})
        + chunks(KERNELS, 30_000, {0: 1, 1: (0, 1), 3: 10 * MILLION, 4: 1, 6: 1})
        + chunks(CALLS, 1, {0: 1, 1: 10 * MILLION, 2: 1, 5: 1})
        + samples(100_000, 0)
    ),
    "pauses-of-devices": lambda: (
        string(1, "paused")
        + 2 * kernels(30_000, device=(0, 1))
        + chunks(COUNTERS, 500_000, {2: (-500_000, 1), 3: 1, 5: 0})
    ),
    "unfinished-collectives": lambda: (
        ranks(50_000)
        + string(1, "mpi")
        + chunks(CALLS, 300_000, {0: 1, 1: (0, 1), 3: 1, 4: 1, 8: 1, 9: (0, 1), 10: 2})
    ),
    "iterations": lambda: (
        ranks(2) + chunks(ITERATIONS, MILLION, {0: 1, 3: (0, 1), 4: (0, 9), 5: 5})
    ),
}
QUICK = ("rows", "text", "text-again-and-again", "gaps-in-ids", "missing-ranks", "mangled-name")
QUICK += ("repeated-column", "overlapping-chunks", "deep-stacks", "devices")
COMMANDS = {
    "stats": ("stats", REPORT),
    "more-stats": ("stats", "-r", "top-down,bottom-up,gaps,iteration-energy,ranks", REPORT),
    "query": ("query", REPORT),
    "diff": ("diff", REPORT, REPORT),
    "html": ("export", "--type", "html", "-o", "page.html", REPORT),
    "merge": ("merge", "-o", "merged", REPORT),
}


def write_report(contents, minor=4):
    header = b"\x89KYMO\r\n\x1a" + struct.pack("<HH", 1, minor)
    Path(REPORT).write_bytes(header + struct.pack("<I", zlib.crc32(header)) + contents)


def set_caps():
    resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))


@pytest.mark.parametrize(
    ("bomb", "command"),
    [
        pytest.param(
            bomb, command, marks=() if bomb in QUICK and command == "stats" else pytest.mark.slow
        )
        for bomb in BOMBS
        for command in COMMANDS
    ],
)
def test_a_bomb_is_read_or_refused_within_the_caps(bomb, command):
    write_report(BOMBS[bomb]())
    result = kymoprof(*COMMANDS[command], check=False, preexec_fn=set_caps)
    is_refused = re.search("has too .* set KYMOPROF_NO_LIMITS=1\n$", result.stderr)
    assert result.returncode == (1 if is_refused else 0), result.stderr


def test_only_the_stacks_of_events_count_against_the_limit():
    write_report(ranks(1) + chain(FULL) + samples(1, 60_000))
    assert value("SELECT stack FROM samples").count("f") == 60_000
    write_report(ranks(1) + chain(FULL) + samples(FULL, (1, 1)))
    query = "SELECT count(*), count(DISTINCT stack_id) < 10000 FROM samples"
    result = kymoprof("sql", "--format", "csv", REPORT, query)
    assert result.stdout.split()[-1] == f"{FULL},1" and "too many frames" in result.stderr


def test_the_limits_can_be_lifted():
    write_report(kernels(20 * FULL))
    words = ("sql", "--format", "csv", REPORT, "SELECT count(*) AS n FROM kernels")
    assert "has too many rows" in kymoprof(*words, check=False).stderr
    assert kymoprof(*words, env=os.environ | {"KYMOPROF_NO_LIMITS": "1"}).stdout == "n\n1310720\n"


def test_the_most_regular_report_that_we_write_is_within_the_limits():
    run(program("make_report"), REPORT, "120000")
    assert value("SELECT count(*) FROM kernels") == 120000


@pytest.mark.parametrize("minor", [0, 3])
def test_a_format_that_was_never_released_is_refused(minor):
    write_report(kernels(10), minor)
    for command in (("stats",), ("merge", "-o", "merged.kymo")):
        result = kymoprof(*command, REPORT, check=False)
        assert result.returncode == 1 and "has a report format before 1.4" in result.stderr
    run(program("make_report"), "later.kymo", "3")
    Path("joined.kymo").write_bytes(Path("later.kymo").read_bytes() + Path(REPORT).read_bytes())
    result = kymoprof("sql", "--format", "csv", "joined.kymo", "SELECT count(*) FROM kernels")
    assert result.stdout.split()[-1] == "3" and "format before 1.4" in result.stderr


def test_spans_that_were_once_open_are_not_all_held():
    contents, count = ranks(1), 16 * FULL
    for first in range(0, count, FULL):
        opened = {0: 1, 1: (first, 1), KEY: (first + 1, 1)}
        contents += chunks(RANGES, FULL, opened) + chunks(RANGES, FULL - 1, opened | {2: 5})
    write_report(contents)
    result = kymoprof(
        *("sql", "--format", "csv", REPORT, "SELECT count(*), count(duration_ns) FROM ranges"),
        env=os.environ | {"KYMOPROF_NO_LIMITS": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (64 << 20, 64 << 20)),
    )
    assert result.stdout.split()[1] == f"{count},{count - 16}"
