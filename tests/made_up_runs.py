"""Runs with exact samples, calls and ranges, in the form of our SQLite export. Times are in ms."""

from foreign import database
from harness import MS

LIBC = "libc.so.6"
COLUMNS = {
    "sources": "source rank complete start_ns end_ns clock_error_ns",
    "processes": "source process pid rank",
    "threads": "source process tid",
    "frames": "source stack_id function module",
    "samples": "source process tid time_ns kind weight_ns stack_id",
    "thread_states": "source process tid start_ns duration_ns state",
    "ranges": "source process tid start_ns duration_ns depth name style",
    "calls": "source process tid start_ns duration_ns api name"
    " communicator collective collective_ranks",
    "iterations": "source process iteration start_ns duration_ns",
    "counters": "source process time_ns name unit value",
    "heap_sites": "source process stack_id allocations allocated_bytes peak_bytes leaked_bytes",
}


class Run:
    """Each rank is a source with one process. All have the pid 1, as in containers."""

    def __init__(self, rank_count=1):
        self.rank_count, self.end = rank_count, 0
        self.rows = {table: [] for table in COLUMNS}
        self.stacks = {}

    def thread(self, rank=0, tid=1):
        self.add("threads", rank, tid)
        return Thread(self, rank, tid)

    def add(self, table, rank, *cells):
        self.rows[table].append((rank, rank + 1, *cells))

    def stack(self, rank, text):
        """Frames are outermost first. A frame is in the main program unless written as
        FUNCTION@MODULE."""
        if (rank, text) not in self.stacks:
            self.stacks[rank, text] = number = len(self.stacks) + 1
            for frame in reversed(text.split(";")):
                function, _, module = frame.partition("@")
                self.rows["frames"].append((rank, number, function, module or "app"))
        return self.stacks[rank, text]

    def save(self, name="run.db"):
        for rank in range(self.rank_count):
            told = rank if self.rank_count > 1 else None
            self.rows["sources"].append((rank, told, 1, 0, self.end * MS, None))
            self.add("processes", rank, 1, told)
        return database(
            name,
            **{
                table: (columns, *sorted(self.rows[table], key=lambda row: row[0]))
                for table, columns in COLUMNS.items()
            },
        )


class Thread:
    def __init__(self, run, rank, tid):
        self.run, self.rank, self.tid, self.now = run, rank, tid, 0

    def add(self, table, *cells):
        self.run.add(table, self.rank, self.tid, *cells)

    def advance(self, duration):
        self.now += duration
        self.run.end = max(self.run.end, self.now)

    def compute(self, stack, duration):
        """A sample near the end of each millisecond."""
        for _ in range(duration):
            self.advance(1)
            self.add("samples", self.now * MS - 1, "cpu", MS, self.run.stack(self.rank, stack))

    def block(self, stack, duration):
        self.add("samples", self.now * MS, "wait", duration * MS, self.run.stack(self.rank, stack))
        self.advance(duration)

    def be_ready(self, duration):
        self.add("thread_states", self.now * MS, duration * MS, "ready")
        self.advance(duration)

    def mpi(self, name, until, collective=None):
        """Adds an MPI call that spins on the CPU. Without `until`, the call never returns."""
        length = None if until is None else (until - self.now) * MS
        numbers = (None,) * 3 if collective is None else (0, collective, self.run.rank_count)
        self.add("calls", self.now * MS, length, "mpi", name, *numbers)
        self.compute(f"main;{name}@libmpi.so;progress@libmpi.so", (until or self.now) - self.now)

    def range(self, name, start, depth=1):
        self.add("ranges", start * MS, (self.now - start) * MS, depth, name, "push")

    def iteration(self, number, start):
        self.range(f"iteration {number}", start, 0)
        self.run.add("iterations", self.rank, number, start * MS, (self.now - start) * MS)
