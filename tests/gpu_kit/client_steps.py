"""The steps that run client.c and no kymoprof. They keep raw records, and question CUPTI."""

import collections
import contextlib
import functools
import re
import struct
from pathlib import Path

from graph_steps import large_sizes, launched
from kit import FOLDER, Failure, Skip, find_nvcc

DRIVER, RUNTIME, KERNEL = 4, 5, 10
ALL = "calls callbacks syncs rest"
LIKE_THE_AGENT = "calls muted callbacks syncs rest per-thread flushes"

Kernel = collections.namedtuple("Kernel", "name correlation start end")


@functools.cache
def find_cupti(kit):
    """The agent's; or, as these steps matter most when the agent fails, the toolkit's."""
    with contextlib.suppress(Failure):
        kit.record("which-cupti", kit.program("known"), "end", "return")
        return kit.cupti("which-cupti").path
    toolkit = Path(find_nvcc()).resolve().parent.parent
    for folder in ("lib64", "extras/CUPTI/lib64"):
        for library in (toolkit / folder).glob("libcupti.so.1?"):
            return library
    raise Skip("no CUPTI was found")


def client(kit, name, settings):
    """The variables that inject it, to write NAME.txt."""
    return {
        "CUDA_INJECTION64_PATH": FOLDER / "lib/libkit_client.so",
        "KIT_CUPTI": find_cupti(kit),
        "KIT_CLIENT": settings,
        "KIT_OUTPUT": Path(f"{name}.txt").resolve(),
    }


def totals(kit, name):
    text = Path(f"{name}.txt").read_text()
    if refusals := set(re.findall(r"(?m)^refused (.*)", text)):
        kit.note(f"{name}, CUPTI refused", ", ".join(sorted(refusals)))
    return {word: int(count) for word, count in re.findall(r"(?m)^total (\w+) (\d+)", text)}


class Records:
    """Raw ones, read at the offsets that they have in every CUPTI from 12.1."""

    def __init__(self, text):
        self.kinds, self.kernels, self.calls = collections.Counter(), [], {}
        for kind, digits, name in re.findall(r"(?m)^(\d+) (\w+) ?(.*)", text):
            record = bytes.fromhex(digits)
            self.kinds[int(kind)] += 1
            if int(kind) == KERNEL:
                start, end, correlation = struct.unpack_from("=QQ60xI", record, 16)
                self.kernels.append(Kernel(name, correlation, start, end))
            elif int(kind) in (DRIVER, RUNTIME):
                start, correlation = struct.unpack_from("=Q16xI", record, 8)
                self.calls[correlation] = start

    def describe(self):
        names = collections.Counter(kernel.name for kernel in self.kernels)
        timed = sum(0 < kernel.start < kernel.end for kernel in self.kernels)
        ids = [kernel.correlation for kernel in self.kernels if kernel.correlation]
        joined = sum(correlation in self.calls for correlation in ids)
        return (
            f"kernels {dict(sorted(names.items()))}, {timed} with a time, {len(ids)} with a "
            f"correlation id ({min(ids, default=0)} to {max(ids, default=0)}), {joined} with "
            f"their call; records by kind {dict(sorted(self.kinds.items()))}"
        )


def save(kit, name, settings, *words):
    """Returns the records before the interlude, and any after it."""
    kit.run(*words, **client(kit, name, f"raw {settings}"))
    totals(kit, name)
    return [Records(part) for part in Path(f"{name}.txt").read_text().split("interlude\n")]


def raw_records(kit):
    words = (kit.program("known"), "everything")
    [records] = save(kit, "raw-records", ALL, *words)
    kit.expect("kernels in raw-records.txt", len(records.kernels), 200)
    kit.note("CUPTI's version", totals(kit, "raw-records")["version"])


@contextlib.contextmanager
def question(kit, text):
    """A crash or a hang of CUPTI alone is an answer, and no failure of kymoprof."""
    with kit.case(text, 15):
        try:
            yield lambda answer: kit.note(text, answer)
        except Failure as failure:
            kit.note(text, f"it goes wrong: {failure}")


def ask_about_records(kit, known, graphs):
    for name, settings, words, text in (
        ("allowed", "allowed syncs rest", known, "does an allow-list alone give correlation ids"),
        ("muted", LIKE_THE_AGENT, known, "and one that mutes the other calls"),
        ("kernels", "", known, "have kernels correlation ids where no call is traced"),
        ("conditional", ALL, (graphs, "conditional", 3), "are 3 + 21 + 3 conditional nodes traced"),
    ):
        with question(kit, f"{text}?") as answer:
            answer(save(kit, f"raw-{name}", settings, *words)[0].describe())


def ask_about_interludes(kit, graphs):
    for name, settings, text in (
        ("disable", "calls muted callbacks", "does tracing resume after the kinds were off"),
        ("override", "allowed", "does an allow-list outlast RUNTIME being turned on and off"),
        ("finalize", "calls callbacks", "do correlation ids restart after cuptiFinalize"),
    ):
        with question(kit, f"{text}?") as answer:
            before, after = save(kit, f"raw-{name}", f"{name} {settings}", graphs, "interlude")
            answer(f"\n{'':12}before: {before.describe()}\n{'':12}after: {after.describe()}")


def probes(kit):
    known, graphs = kit.program("known"), kit.program("graphs")
    find_cupti(kit)
    ask_about_records(kit, (known, "everything"), graphs)
    ask_about_interludes(kit, graphs)
    with question(kit, "does turning CONCURRENT_KERNEL off hang while work is launched?") as answer:
        kit.run(
            graphs,
            "steady",
            1,
            kit.size(2000, 500),
            **client(kit, "toggles", f"toggles {LIKE_THE_AGENT}"),
        )
        answer(f"no: {totals(kit, 'toggles')}")


def small_buffers(kit):
    """The agent's floor of 1 MiB for programs with graphs can go if the smaller sizes pass."""
    program = kit.program("graphs")
    find_cupti(kit)
    for kib in kit.size((1024, 64, 256, 16), (1024, 64)):
        for words in (("large", *large_sizes(kit)), ("many",)):
            name = f"buffers-{kib}-{words[0]}"
            with question(kit, f"are buffers of {kib} KiB safe in `graphs {words[0]}`?") as answer:
                variables = client(kit, name, LIKE_THE_AGENT) | {"KIT_BUFFER_BYTES": kib << 10}
                wanted = sum(launched(kit.run(program, *words, **variables)).values())
                found = totals(kit, name)
                is_whole = found["kernels"] >= wanted and not found["untimed"] + found["dropped"]
                answer(
                    f"{'yes' if is_whole else 'no'}: {found['kernels']} kernels of {wanted} in "
                    f"{found['buffers']} buffers, {found['untimed']} without a time, "
                    f"{found['dropped']} records dropped"
                )
