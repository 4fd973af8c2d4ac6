"""Finds a program's stalls from outside, with Linux's `perf` tool.

perf samples each thread's user-space address after every period of the thread's CPU time. A sample
in the program's code is a beat. A sample in kymoprof's libraries is not a beat. Nor is a sample in
the C library, the loader or the vDSO, which may be working for kymoprof. Time in the kernel counts
for the function that entered the kernel. A stall is a series of one thread's samples without a
beat.

Stalls are measured in samples, so time in which the thread did not run adds nothing. The
measurement loads nothing into the program, and does not depend on kymoprof.
"""

import re
from collections import Counter
from dataclasses import dataclass

# Not a whole millisecond, so that these samples don't lock onto kymoprof's own timer.
PERIOD_MS = 0.913
LIMIT_MS = 20
# A long call, such as a large copy or a fork, takes a different time in each run.
SPREAD = 2

NO_BEAT = re.compile(r"kymoprof|/(libc|libpthread|ld-linux[^/]*)\.so[^/]*$|^\[")
EXEC = re.compile(r"PERF_RECORD_COMM exec: (.*):(\d+)/")
FORK = re.compile(r"PERF_RECORD_FORK\((\d+):\d+\):\((\d+):")
FRAME = re.compile(r"\s*\w+ (.*) \(((?:/|\[).*)\)$")


@dataclass
class Stall:
    program: str
    places: Counter  # milliseconds by function

    @property
    def length_ms(self):
        return sum(self.places.values())

    @property
    def is_ours(self):
        """Whether enough of the stall is in kymoprof's code. Otherwise it may be the program's own
        slow call."""
        return sum(ms for place, ms in self.places.items() if "kymoprof" in place) > LIMIT_MS / 4

    def __str__(self):
        places = ", ".join(f"{ms:.0f} in {place}" for place, ms in self.places.most_common(3))
        return f"{self.length_ms:.0f} ms in {self.program} ({places})"


@dataclass
class Heartbeat:
    beats: int
    stalls: list

    @property
    def cpu_ms(self):
        return self.beats * PERIOD_MS + sum(stall.length_ms for stall in self.stalls)

    @property
    def longest_ms(self):
        return max((stall.length_ms for stall in self.stalls), default=0)

    def stalls_lacking_in(self, *others):
        """Returns the stalls that exceed the limit, after subtracting the other runs' stalls in the
        same functions.

        A stall that is not in kymoprof's code must also exceed the other runs' longest stall by the
        limit.
        """
        longest_ms = max(other.longest_ms for other in others)
        known = Counter()
        for other in others:
            for stall in other.stalls:
                known |= stall.places
        lacking = (
            stall
            for stall in self.stalls
            if stall.length_ms - SPREAD * sum((stall.places & known).values()) > LIMIT_MS
            and (stall.is_ours or stall.length_ms > longest_ms + LIMIT_MS)
        )
        return sorted(lacking, key=lambda stall: -stall.length_ms)


def watching(path):
    """A command prefix that writes the samples of a command and its descendants to a file."""
    event = f"task-clock/period={round(PERIOD_MS * 1e6)},max-stack=1/"
    quickly = ("--no-buildid", "--no-buildid-cache", "--no-bpf-event")
    user_frame = ("--call-graph", "fp", "--user-callchains")
    return (
        "perf",
        "record",
        "-q",
        "-m",
        "8M",
        "-o",
        path,
        "-e",
        event,
        *quickly,
        *user_frame,
        "--",
    )


def printing(path):
    """Returns the command that prints the samples. Run it while the sampled binaries still
    exist."""
    shown = ("-F", "pid,tid,ip,sym,dso", "--show-task-events", "--show-lost-events")
    return ("perf", "script", "-i", path, *shown, "--no-inline", "--no-demangle")


def samples_in(lines):
    """Yields the program, thread, function and file of each sample."""
    programs, thread = {}, None
    for line in lines:
        if line.startswith("\t") or not line.strip():
            if thread:
                # A thread that is ending has no user space left.
                frame = FRAME.match(line)
                place = frame.groups() if frame else ("exit", "[kernel]")
                yield programs.get(thread.split("/")[0], "perf"), thread, *place
            thread = None
        elif "PERF_RECORD_" not in line:
            thread = line.strip()
        elif found := EXEC.search(line):
            programs[found[2]] = found[1]
        elif found := FORK.search(line):
            programs[found[1]] = programs.get(found[2], "perf")
        elif "PERF_RECORD_LOST" in line:
            raise RuntimeError(f"The heartbeat lost samples: {line}")


def read(lines):
    beats, stalls, open_stalls = 0, [], {}
    for program, thread, function, file in samples_in(lines):
        if program.startswith("kymoprof"):
            continue
        if not NO_BEAT.search(file):
            beats += 1
            open_stalls.pop(thread, None)
            continue
        if thread not in open_stalls:
            open_stalls[thread] = Stall(program, Counter())
            stalls.append(open_stalls[thread])
        open_stalls[thread].places[f"{file.rpartition('/')[2]}:{function}"] += PERIOD_MS
    return Heartbeat(beats, stalls)
