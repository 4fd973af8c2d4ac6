"""Python whose stacks are known. The first argument names the function to run."""

import asyncio
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
import zlib


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(20_000):  # spinning
            pass


def sixty():
    spin(0.06)


def thirty(_):
    spin(0.03)


class Größe:
    def __init__(self):
        spin(0.01)


def split():
    for _ in range(8):
        sixty()
        sorted([0], key=thirty)
        Größe()


def generate():
    yield spin(0.1)


async def serve():
    await asyncio.sleep(0)
    spin(0.1)


def compress():
    data = os.urandom(1 << 16)
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        zlib.compress(data)


def recurse(depth):
    return recurse(depth - 1) if depth else spin(0.1)


def forms():
    list(generate())
    asyncio.run(serve())
    recurse(500)
    thread = threading.Thread(target=compress)
    thread.start()
    thread.join()
    for method in ("fork", "spawn"):
        child = multiprocessing.get_context(method).Process(target=spin, args=(0.1,))
        child.start()
        child.join()


def keep():
    return bytearray(1_000_000)  # keeping


def doze():
    time.sleep(0.2)


def allocate():
    kept = [keep() for _ in range(5)]
    # Each code object is freed, so that the next one reuses its address.
    for number in range(50):
        exec(compile("bytearray(100_000)", f"generated{number:02}.py", "exec"))
    doze()
    os._exit(len(kept) - 5)


def tumble(depth):
    if depth:
        return sum(map(tumble, [depth - 1] * 2))
    try:
        raise KeyError
    except KeyError:
        return next(iter(x for x in [1]))


def stress():
    """Enters and leaves frames as fast as it can, also in threads that outlive the interpreter."""

    def forever():
        while True:
            tumble(8)
            zlib.compress(b"x" * 100)

    for _ in range(2):
        threading.Thread(target=forever, daemon=True).start()
    end = time.monotonic() + 0.7
    while time.monotonic() < end:
        assert tumble(8) == 256
        eval("(lambda: 1)()")
    print(signal.getsignal(signal.SIGURG) == signal.SIG_DFL)


def delegate():
    """Works until the recorder pauses perf's timers, and then starts a native program."""
    spin(0.3)
    subprocess.run(sys.argv[2:], check=True)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
