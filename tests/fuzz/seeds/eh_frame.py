"""Rules of every kind, assembled here, for both widths; see fuzz_eh_frame.c for the layout."""

import struct
from pathlib import Path

CODE, HEADER, FRAMES, STACK = 0x1000, 0x2000, 0x3000, 0x70000
FUNCTION_BYTES = 32
# A direct call, and indirect ones through a register, a table and an absolute address.
CALLS = bytes.fromhex("90909090909090 e8f4ffffff ffd0 ff54c808 ff142500000000").ljust(32, b"\x90")


def record(body):
    body += bytes(-len(body) % 4)
    return struct.pack("<I", len(body)) + body


def block(*codes):
    return bytes([len(codes), *codes])


def programs(word, frame, stack, back):
    """Returns each function's unwind instructions, for the given register numbers."""
    return [
        bytes([0x41, 0x0E, 2 * word, 0x80 | frame, 2, 0x43, 0x0D, frame]),
        bytes([0x0A, 0x02, 1, 0x13, 0x7E, 0x05, 3, 2, 0x03, 1, 0, 0x0B, 0x06, 3, 0xC3, 0x2E, 0]),
        bytes([0x11, 1, 0x7F, 0x14, 2, 1, 0x15, 3, 0x7F, 0x09, 0, 1, 0x08, 1, 0x12, stack, 0x7F]),
        b"\x0f"
        + block(0x70 + stack, word, 0x70 + back, 0, 0x3F, 0x1A, 0x3B, 0x2A, 0x33, 0x24, 0x22),
        bytes([0x10, back]) + block(0x12, 0x13, 0x08, word, 0x1C),
        bytes([0x16, back]) + block(0x11, 0x80 - word, 0x22, 0x06, 0x23, 0, 0x0A, 0, 0, 0x21),
        bytes([0x07, back]),
    ]


def frames_of(word, letters, data, version):
    """Returns the .eh_frame section, and the offset of each function's entry in it."""
    frame, stack, back = (6, 7, 16) if word == 8 else (5, 4, 8)
    sizes = bytes([word, 0]) if version == 4 else b""
    common = bytes(4) + bytes([version]) + letters + b"\0" + sizes + bytes([1, 0x80 - word, back])
    frames = record(common + block(*data) + bytes([0x0C, stack, word, 0x80 | back, 1]))
    entries = []
    for number, program in enumerate(programs(word, frame, stack, back)):
        start, here = CODE + FUNCTION_BYTES * (number + 1), len(frames)
        entries.append((start, FRAMES + here))
        places = struct.pack("<IiI", here + 4, start - (FRAMES + here + 8), FUNCTION_BYTES)
        frames += record(places + b"\0" + program)
    return frames + bytes(4), entries


def seed(word, has_header, *common):
    frames, entries = frames_of(word, *common)
    header = struct.pack("<4BiI", 1, 0x1B, 0x03, 0x3B, FRAMES - HEADER - 4, len(entries))
    header += b"".join(struct.pack("<ii", a - HEADER, b - HEADER) for a, b in entries)
    words = [CODE + 14, STACK + 4 * word, CODE + 12, 0x50010, 0x61030]
    words += [start + 16 for start, _ in entries]
    stack = b"".join(each.to_bytes(word, "little") for each in words)
    parts = (header if has_header else b"", frames, CALLS)
    layout = (word == 4, 0, CODE + 2, word, HEADER, FRAMES, CODE, *map(len, parts))
    return struct.pack("<10H", *layout) + b"".join(parts) + stack


def make():
    for word in (4, 8):
        Path(f"plain-{word}").write_bytes(seed(word, True, b"zR", [0x1B], 1))
        Path(f"signal-{word}").write_bytes(seed(word, True, b"zRS", [0x1B], 3))
        Path(f"listed-{word}").write_bytes(seed(word, False, b"zPLR", [1, 5, 0x1B, 0x1B], 4))
