"""What each agent sends, in the layouts of the wire headers, as the steps of fuzz_rings.c."""

from pathlib import Path
from struct import pack

NOW, PID = 1000 * 10**9, 5_000_000
APPEND, OPEN, DESCRIBE, MOVE_HEAD, CLOSE, DRAIN, TICK, END_PROCESS, TOGGLE_PAUSE = range(9)
VENDORS, PRELOADED, MPI = range(3)
BY_NVTX, BY_CUDA, DURATION, FOLLOWS, ITERATION = (1 << bit for bit in range(5))


def padded(data):
    return data + bytes(-len(data) % 8)


def step(action, slot=0, data=b""):
    return bytes([action, slot, len(data) // 8]) + data


def header(kind, slot=0, namespace=0, dropped=0):
    return pack("<4I2Q9Q", PID, PID + slot, kind + 1, kind, namespace, NOW, *[dropped] * 9)


def ring(kind, records, slot=0, namespace=0):
    """Makes each record a separate step, so that mutations move whole records."""
    opening = step(OPEN, slot, header(kind, slot, namespace))
    return opening + b"".join(step(APPEND, slot, each) for each in records)


def record(kind, payload=b"", name=b"", domain=0, at=1, domain_name=b"", flags=0):
    start = pack("<BBHIQ", kind, len(domain_name) | flags, len(name), domain, NOW + at)
    return start + payload + padded(domain_name + name)


def words(*numbers):
    return pack(f"<{len(numbers)}q", *numbers)


def nvtx():
    pair = [record(3, name=b"inner"), record(4, at=2)]
    own = [record(3, name=b"outer"), *pair * 3, record(5, name=b"mark"), record(7, words(9))]
    other = [record(3, name=b"step 7", domain=5, domain_name=b"net"), record(6, words(9), b"job")]
    args = b"\0\3color\0" + words(255) + b"\1unit\0MiB\0\5\0" + words(2)
    other += [record(3, name=b"tile" + args), record(4, at=2)] * 3
    other += [
        record(3, name=b"tile" + args),
        record(4, name=args, at=2),
        record(7, words(11), args),
    ]
    other += [record(8, words(PID + 1), b"worker"), record(6, words(10), b"open")]
    wrap = step(APPEND, 1, record(2, domain=1) + record(1)) + step(MOVE_HEAD, 1, words(0))
    return ring(VENDORS, own) + ring(VENDORS, other, 1) + step(TICK) + wrap


def work(kind, correlation):
    geometry = words(NOW + 2, NOW + 9, correlation, -1, 64, 1, 2, 3, 32, 1, 1)
    return geometry + pack("<iiHHiii", 0, 7, kind, 1, 32, 0, -1)


def device(api):
    facts = pack("<iI16s16s8I", 0, 0, b"uuid", b"0000:01:00.0", 9, 0, 132, 64, 32, 65536, 1024, 0)
    return record(24, facts, b"GPU", api)


def memory(size, api, number=0):
    return record(23, words(0, 0x1000, size) + pack("<iI", number, number < 0), domain=api)


def cuda():
    records = [record(25), record(16, words(1), b"cudaLaunchKernel"), record(17)]
    records += [record(19, work(0, 1), b"_Z4stepPf"), device(0), record(19, work(1, 2))]
    records += [record(18, words(NOW + 1, NOW + 5, 1, PID), b"cudaLaunchKernel")]
    records += [record(22, words(NOW + 1, NOW + 5, 3, 0, 1)), memory(64, 0), memory(8, 0, -1)]
    records += [record(27, words(1, NOW, 2)), record(28, words(1), b"A note.")]
    records += [record(29, pack("<Qd", 1, 0.5), b"sm cycles %"), record(30, words(0))]
    return ring(VENDORS, [*records, record(26, at=9), record(16, words(4), b"cuCtxSynchronize", 1)])


def opencl():
    records = [device(2), memory(64, 2), memory(0, 2)]
    for correlation in (1, 2):
        records += [record(16, words(correlation), b"clEnqueue", 2), record(17, domain=2, at=3)]
        records += [record(20, work(0, correlation), b"wave", 2)]
    records += [record(22, words(0, 0, 3, 0, 1), domain=2)]
    done = [record(21, words(1, 100, 200, 300), domain=2, at=900)]
    return ring(VENDORS, records) + ring(VENDORS, done, 1)


def mpi(slot=0):
    def message(kind, function=12):
        return record(kind, pack("<qqqii", 8, 0, -1, 1, 2), domain=function)

    def polls(kind):
        sums = words(5, 100, *[0] * 6, 2, 50, *[0] * 14)
        return record(kind, pack("<qqqii", 8, 0, -1, 1, -1) + words(1 << 40) + sums, domain=4)

    calls = [message(68), *map(message, (64, 66, 67, 65)), message(64, 20)]
    return ring(MPI, [*calls, polls(69), polls(70), polls(69)], slot)


def preloaded(records, namespace=0):
    def mapping(slot, path):
        return record(53, words(1 << 40, 8192, 0, 7, slot + 1), path, slot)

    start = [record(52, pack("<I4BII", 1, 0, 0, 0, 1, 3, 11), b"python3\0a b\0")]
    start += [record(47, words(PID), b"main", flags=1), mapping(0, b"[vdso]")]
    start += [mapping(1, b""), mapping(2, b"/lib/libpython3.so")]
    start += [record(40, words((1 << 40) + 0xA00, slot), domain=slot) for slot in range(3)]
    start += [record(41, words(12, 4), b"work/a.py", 3)]
    return ring(PRELOADED, start + records, namespace=namespace)


def heap():
    def event(kind, *numbers):
        return record(kind, words(*numbers), domain=4)

    blocks = [event(32, 0x100, 24), event(32, 0x200, 8), event(42, 0x100), event(43, 0x200)]
    maps = [event(33, 0x1000, 0x4000), event(35, 0x8000, 0x4000), event(36, 0x9000, 0x1000)]
    maps += [event(37, 0x2000, 0x1000), event(38, 0x1000, 0x1000), event(39, 0x20000, 0x2000)]
    maps += [event(38, 0x3000, 0x1000), event(50), event(34, 0x20000, 0x1000)]
    other = [record(40, words(5, 4096)), record(32, words(0x300, 9), domain=1, at=2)]
    return preloaded([*blocks, event(50), *maps]) + ring(PRELOADED, other, 1)


def samples_and_waits(namespace=0):
    wait = record(45, words(0), b"read", 3)
    records = [record(44, words(10**6), domain=4), wait, record(46, words(500), at=900)]
    records += [record(48, words(PID), b"/bin/ls"), record(49, words(PID))]
    records += [record(48, words(PID + 9), b"/bin/sh"), wait]
    return preloaded(records, namespace) + step(TICK) + step(APPEND, 0, record(51) + record(2))


def extremes():
    """Sizes and times whose sums overflow."""
    most = 2**63 - 1
    undone = [record(33, words(0x1000, 0x1000), domain=4), record(38, words(0x1000, most))]
    records = [record(32, words(0x100, 24), domain=4), *undone, record(50)]
    late = [record(32, words(0x200 + n, 8), domain=4, at=n and most - NOW) for n in range(4)]
    steps = preloaded(records) + step(TICK) + step(END_PROCESS) + step(DRAIN)
    steps += ring(VENDORS, [device(0), memory(2**52, 0), memory(most, 0), memory(1, 0)], 1)
    return steps + step(APPEND, 0, b"".join(late))


def make():
    def ending(kind):
        dropping = step(DESCRIBE, 0, header(kind, dropped=3)) + step(TOGGLE_PAUSE)
        return step(TICK) + dropping + step(CLOSE) + step(END_PROCESS) + step(DRAIN) * 2

    seeds = {
        "nvtx": (0, nvtx(), VENDORS),
        "nvtx-captured": (BY_NVTX | ITERATION, nvtx(), VENDORS),
        "cuda": (0, cuda(), VENDORS),
        "cuda-captured": (BY_CUDA, cuda(), VENDORS),
        "opencl": (DURATION, opencl(), VENDORS),
        "extremes": (0, extremes(), PRELOADED),
        "mpi": (0, mpi(), MPI),
        "heap": (FOLLOWS, heap(), PRELOADED),
        "samples": (0, samples_and_waits(), PRELOADED),
        "samples-in-namespace": (FOLLOWS, samples_and_waits(namespace=1), PRELOADED),
        "all": (0, cuda() + step(TOGGLE_PAUSE) + step(TICK) + step(TOGGLE_PAUSE) + mpi(2), VENDORS),
    }
    for name, (choices, steps, kind) in seeds.items():
        Path(name).write_bytes(bytes([choices]) + steps + ending(kind))
