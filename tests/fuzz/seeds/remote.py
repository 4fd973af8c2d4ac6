"""The valid messages of each peer in fuzz_remote.c."""

import struct
from pathlib import Path

from harness import SOURCE

STREAM, LOGIN, SESSION, GATHER, CLOCK, RANK, RENDEZVOUS = range(7)
MAX_SIZE, BOTH_LIMITS, KEEP_LAST, TRUSTED = 8, 16, 24, 32
HEADER_BYTES = 52


def frame(kind, subject, payload=b""):
    return struct.pack("<cBI", kind, subject, len(payload)) + payload


def chunks_of(report):
    offset = 16
    while offset < len(report):
        size = HEADER_BYTES + int.from_bytes(report[offset + 40 : offset + 44], "little")
        yield report[offset : offset + size]
        offset += size


def make():
    report = (SOURCE / "tests/golden/format-1.5.kymo").read_bytes()
    *chunks, last = chunks_of(report)
    by_table = {chunk[8]: chunk for chunk in chunks}
    strings, samples = by_table[2], by_table[13]
    short = report[:16] + strings + samples + last
    ending = frame(b"N", 4, b"news") + frame(b"N", 3) + frame(b"N", 5, bytes(4))
    streams = b"".join(frame(b"D", i, b"text\n") + frame(b"E", i) for i in (1, 2, 4))
    session = frame(b"C", 0) + streams + frame(b"D", 3, short) + frame(b"E", 3) + ending
    login = b"Welcome\n% hello\n% system Linux x86_64 5.4.0-1\n"
    upload = b"% unfit /a: full\n% send\n% stored\n% stored\n% ready /tmp/a\n"
    seeds = {
        "stream": (STREAM, 100, 0, report),
        "stream-max-size": (STREAM | MAX_SIZE, 0, 60, report),
        "stream-open-max-size": (STREAM | MAX_SIZE, 0, 255, report[: -len(last)]),
        "stream-both-limits": (STREAM | BOTH_LIMITS, 0, 30, report),
        "login": (LOGIN, 0, 0, login + upload),
        "login-nowhere": (LOGIN, 0, 0, login + b"% nowhere\n"),
        "login-aarch64": (LOGIN, 0, 0, login.replace(b"x86_64", b"aarch64")),
        "login-refused": (LOGIN, 0, 0, b"\0Permission denied (key).\r\nConnection closed by a\n"),
        "session": (SESSION | TRUSTED, 40, 0, session),
        "session-doctor": (SESSION, 0, 0, ending),
        "gather": (GATHER | TRUSTED | MAX_SIZE, 64, 0, short + bytes(200)),
        "gather-stranger": (GATHER, 9, 0, bytes(40)),
        "clock": (CLOCK, 0, 0, struct.pack("<4q", 0, 1, 1000, 2000) * 8),
        "rank": (RANK | TRUSTED, 0, 3, b"+-!?"),
        "rank-impostor": (RANK, 0, 0, bytes(30)),
        "rendezvous": (RENDEZVOUS, 0, 0, b"0123456789abcdef" * 4 + b",1,2,::ffff:127.0.0.1,::1"),
    }
    for table, chunk in by_table.items():
        seeds[f"keep-last-{table}"] = (STREAM | KEEP_LAST, 0, 0, chunk + samples + samples + last)
    for name, (*choices, said) in seeds.items():
        Path(name).write_bytes(bytes(choices) + said)
