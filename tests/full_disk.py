"""A recording whose report lies on a small disk, which the test fills and frees."""

import contextlib
import errno
import os
import shlex
import shutil
from pathlib import Path

from harness import (
    KYMOPROF,
    REPORT,
    coverage,
    kymoprof,
    kymoprofs_of,
    let_timers_fire,
    program,
    started,
    tuples,
    value,
    wait_until,
)

ANNOTATED = shlex.quote(str(program("annotated")))
DISK_BYTES = 8 << 20


class Disk:
    def __init__(self, job):
        self.job = job
        self.folder = Path(f"/proc/{job.pid}/cwd/disk")
        self.report, self.filler = self.folder / REPORT, self.folder / "filler"

    def free_bytes(self):
        return shutil.disk_usage(self.folder).free

    def fill(self):
        with self.filler.open("wb", buffering=0) as file:
            try:
                while True:
                    file.write(bytes(1 << 16))
            except OSError as error:
                assert error.errno == errno.ENOSPC

    def free(self, size=DISK_BYTES):
        os.truncate(self.filler, max(self.filler.stat().st_size - size, 0))

    def count(self, name):
        query = f"SELECT count(*) FROM ranges WHERE name LIKE '{name}'"
        result = kymoprof("sql", "--format", "csv", self.report, query, check=False)
        return int(result.stdout.split()[1]) if result.returncode == 0 else 0

    def go_on(self):
        print(file=self.job.stdin, flush=True)

    def let_recorder_flush(self):
        """Waits for the recorder to try a write. A full disk gives no sign of the attempt."""
        let_timers_fire(1, *kymoprofs_of(self.job.pid))

    def finish_step(self):
        """Runs the script to its next `echo`, and waits for the recorder to flush the new
        events."""
        self.go_on()
        line = self.job.stdout.readline()
        self.let_recorder_flush()
        return line


@contextlib.contextmanager
def recording_on_small_disk(options, script, size=DISK_BYTES):
    """Yields the disk once the script has started. Afterwards the report is in the test's
    folder."""
    Path("disk").mkdir()
    inside = f'mount -t tmpfs -o size={size} none disk; "$@"; s=$?; cp disk/{REPORT} .; exit $s'
    words = (KYMOPROF, "record", "-t", "nvtx", "-o", f"disk/{REPORT}", *options)
    target = ("sh", "-c", f"{ANNOTATED} names before; echo; read line; {script}")
    with started("unshare", "--mount", "sh", "-c", inside, "-", *words, *target) as job:
        assert job.stdout.readline() == "\n"
        disk = Disk(job)
        wait_until(lambda: disk.count("before"), pause_s=0.1)
        yield disk


def check_that_recording_resumes(*options):
    """The last process and its names begin within the gap."""
    script = f"{ANNOTATED} noise 30000; echo; read line; exec {ANNOTATED} march 1"
    with recording_on_small_disk(options, script) as disk:
        disk.fill()
        disk.finish_step()
        assert disk.finish_step() == "marching\n"
        disk.free()
        wait_until(lambda: disk.count("stride%"), pause_s=0.1)
        output, errors = disk.job.communicate("\n")
    assert disk.job.returncode == 0 and "it has a gap of" in errors
    warning = kymoprof("stats", REPORT).stderr
    assert "is incomplete. The report has a gap" in warning and "damaged" not in warning
    assert tuples("SELECT complete, exit_status FROM sources") == [(0, 0)]
    assert coverage("nvtx")["status"] == "partial" and "disk" in coverage("nvtx")["detail"]
    first, last, count = tuples(
        """SELECT min(substr(name, 15) + 0), max(substr(name, 15) + 0), count(*)
           FROM ranges JOIN processes USING (process)
           WHERE name LIKE 'stride%' AND command LIKE '%march 1'"""
    )[0]
    assert first > 0 and last == int(output) - 1 and count >= last - first - 1
    assert value("SELECT count(*) FROM ranges WHERE name = '[lost]' OR duration_ns IS NULL") == 0
    assert value("SELECT count(*) FROM ranges WHERE name IN ('before', 'whole run')") == 2
