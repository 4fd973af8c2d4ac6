"""Python whose frames are hard to read. The first argument names the function to run."""

import asyncio
import ctypes
import gc
import importlib
import sys
import time
import types


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(2000):
            pass


class Proxy:
    def __getattr__(self, name):
        return 1

    def __getitem__(self, index):
        return self.missing

    def __del__(self):
        pass


def count():
    yield 1


def make():
    proxy = Proxy()
    return proxy[0]


def shallow(_):
    return sum(count())


def wide(_):
    a = b = c = d = e = f = g = h = 1
    for _ in count():
        return make() + a + b + c + d + e + f + g + h


def callbacks():
    """Enters and leaves the evaluation loop rapidly, at changing depths and over stale frames."""
    end = time.thread_time() + 0.6
    while time.thread_time() < end:
        for _ in range(100):
            list(map(shallow, (1,)))
            sorted((1,), key=wide)
            make()


def miswired(link, target):
    kept, link.value = link.value, target
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        for _ in range(2000):
            pass
    link.value = kept


def miswire(target):
    """Corrupts this frame's pointer to its caller for a while."""
    address = id(sys._getframe())
    link = address + 24
    if sys.version_info >= (3, 11):
        address = ctypes.c_size_t.from_address(link).value
        link = address + (48 if sys.version_info < (3, 12) else 8)
    miswired(ctypes.c_size_t.from_address(link), address + target if abs(target) < 4096 else target)


def torn():
    gc.disable()
    miswire(0)
    # In 3.10 a link is a counted reference, and so is never garbage.
    for target in (8, 1024, 1 << 46) if sys.version_info >= (3, 11) else (0, 0, 0):
        miswire(target)


def job():
    spin(0.02)
    time.sleep(0.005)


def reuse():
    """Each code object is freed before the next is made, and differs from it in one field."""
    for number in range(10):
        name = f"job_{number}"
        qualified = {"co_qualname": name} if sys.version_info >= (3, 11) else {}
        types.FunctionType(job.__code__.replace(co_name=name, **qualified), globals())()
    for number in range(10):
        types.FunctionType(job.__code__.replace(co_filename=f"file_{number}.py"), globals())()
    for number in range(10):
        types.FunctionType(job.__code__.replace(co_firstlineno=5000 + 10 * number), globals())()


def huge():
    source = "x = spin\n" * 100_000 + "spin(0.3)\nspin(0.1)"
    exec(compile(source, "huge.py", "exec"))


def descend(depth):
    return descend(depth - 1) if depth else spin(0.2)


def deep():
    sys.setrecursionlimit(100_000)
    descend(3000)


def deeper():
    sys.setrecursionlimit(100_000)
    descend(50_000)


async def clean_up():
    try:
        await asyncio.sleep(10)
    finally:
        spin(0.2)


async def relay():
    await clean_up()


async def request():
    await relay()


async def cancel():
    task = asyncio.create_task(request())
    await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])


class Slow:
    def __del__(self):
        spin(0.2)


def drop():
    _ = Slow()


def unusual():
    """A `throw` passes through suspended coroutines, and `__del__` runs above a dead frame."""
    asyncio.run(cancel())
    drop()


def subinterpreters():
    module = importlib.import_module(
        "_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters"
    )
    for number in range(3):
        interpreter = module.create()
        module.run_string(
            interpreter,
            f"""import time
def sub_{number}(end):
    while time.thread_time() < end: sum(range(1000))
sub_{number}(time.thread_time() + 0.1)""",
        )
        module.destroy(interpreter)


def arithmetic(_):
    total = 0
    for i in range(50_000):
        total += i * i % 7 + len(str(i))
    return total


def hot():
    """Runs two loops that the JIT compiles. One calls the other through native code."""
    end = time.thread_time() + 0.5
    while time.thread_time() < end:
        for i in range(10_000):
            sorted((i,), key=arithmetic if i % 5000 == 0 else abs)


def first_task(pause):
    for _ in range(10):
        sorted((0.02,), key=spin)
        pause()


def second_task(pause):
    for _ in range(10):
        spin(0.01)
        for _ in range(100):
            pause()


def start_deep(depth, start):
    """The frames that start a greenlet are gone for most of its life."""
    return list(map(start_deep, [depth - 1], [start]))[0] if depth else start()


def greenlet():
    import greenlet

    def start():
        tasks = [greenlet.greenlet(first_task), greenlet.greenlet(second_task)]
        for task in tasks:
            task.switch(greenlet.getcurrent().switch)
        return tasks

    tasks = start_deep(5, start)
    while any(tasks):
        for task in filter(None, tasks):
            task.switch()


def gevent():
    import gevent

    gevent.joinall([gevent.spawn(task, gevent.sleep) for task in (first_task, second_task)])


def eventlet():
    import eventlet

    for thread in [eventlet.spawn(task, eventlet.sleep) for task in (first_task, second_task)]:
        thread.wait()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
