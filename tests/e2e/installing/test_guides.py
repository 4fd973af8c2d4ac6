"""The README and the guides, run from their Markdown with the tarball's kymoprof."""

import contextlib
import os
import shutil
from pathlib import Path

import pytest
from foreign import torch_trace
from harness import (
    SOURCE,
    TOOLS,
    heap_sites,
    is_root,
    needs_namespaces,
    needs_perf,
    program,
    run,
    share,
    stats,
    tuples,
    value,
)
from pages import (
    TARBALL,
    add_browser,
    commands,
    needs_packages,
    needs_programs,
    viewed,
    write_program,
)
from ranks import POLITE, needs_open_mpi

SOURCES = "SELECT rank, exit_status, complete FROM sources ORDER BY rank"
FOUR_RANKS = [(rank, 0, 1) for rank in range(4)]
needs_sshd = pytest.mark.skipif(not Path("/usr/sbin/sshd").exists(), reason="sshd is not installed")
needs_slurm = pytest.mark.skipif(
    not (is_root and shutil.which("slurmctld")), reason="Slurm's rig needs root"
)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    if not TARBALL:
        pytest.skip("it needs `make dist`")
    folder = tmp_path_factory.mktemp("un packed")
    run("tar", "-xf", TARBALL, "-C", folder, "--strip-components=1")
    return folder


@pytest.fixture
def follow(installed, tmp_path):
    """Runs a script as the reader would, and stops at the first command that fails."""

    def run_script(script, prefix=(), **variables):
        path = f"{tmp_path}/tools:{installed}/bin:{variables.pop('PATH', os.environ['PATH'])}"
        own = {"PATH": path, "XDG_CACHE_HOME": str(tmp_path / "cache")}
        return run(*prefix, "bash", "-euc", script, env=POLITE | add_browser() | own | variables)

    shutil.copytree(installed / "share/doc/kymoprof/examples", "examples")
    return run_script


@contextlib.contextmanager
def rig(name, folder):
    run("bash", SOURCE / f"tests/rigs/{name}.sh", "start", folder)
    try:
        yield folder
    finally:
        run("bash", SOURCE / f"tests/rigs/{name}.sh", "stop", folder)


@pytest.fixture
def server(tmp_path):
    """Sets up the home folder that `ssh me@server` logs in to, with a program `app`."""
    with rig("sshd", tmp_path / "sshd") as folder:
        config = folder / "ssh_config"
        config.write_text(config.read_text().replace("Host rig", "Host server gateway"))
        user = run("id", "-un").stdout.strip()
        write_program("tools/ssh", f'exec {shutil.which("ssh")} -F "{config}" -l {user} "$@"')
        (folder / "home/.quiet").touch()
        write_program(folder / "home/app", f'exec "{program("split")}" 0.1')
        yield folder / "home"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with rig("slurm", tmp_path_factory.mktemp("slurm")) as folder:
        yield (folder / "run",)


def readme_commands(word):
    lines = commands("README.md", "Use").splitlines()
    kinds = ("--ssh", "--launcher")
    return "\n".join(line for line in lines if next((k for k in kinds if k in line), None) == word)


@pytest.mark.slow
@needs_perf
@needs_programs("sqlite3")
def test_the_readmes_commands_for_this_machine(follow):
    Path("bench").symlink_to(SOURCE / "bench")
    Path("before.kymo").symlink_to("run.kymo")
    torch_trace("trace.json")
    run("gzip", "trace.json")
    assert "sqlite3VdbeExec" in follow(readme_commands(None)).stdout
    assert "sqlite3VdbeExec" in str(viewed()["hotspots"])
    assert value("SELECT sum(allocations) FROM heap_sites", "heap.kymo") > 1000
    assert value("SELECT count(*) FROM samples", "run.pftrace") > 100


@pytest.mark.slow
@needs_perf
@needs_sshd
def test_the_readmes_command_for_ssh(follow, server):
    follow(readme_commands("--ssh"))
    assert share("stack LIKE '%;main;%'", report="remote.kymo") > 80


@pytest.mark.slow
@needs_slurm
def test_the_readmes_command_for_a_launcher(follow, cluster):
    write_program("solver", "")
    follow(readme_commands("--launcher"), cluster)
    assert tuples(SOURCES, "job.kymo") == FOUR_RANKS


@pytest.mark.real
@needs_perf
def test_a_first_profile(follow):
    output = follow(commands("docs/guides/first-profile.md")).stdout
    assert all(word in output for word in ("compare_temperatures", "median_temperature", "heat.c"))
    assert "diffuse" in str(viewed()["hotspots"])
    assert heap_sites("stack LIKE '%;median_temperature;%'", "memory.kymo")


@pytest.mark.slow
@needs_perf
@needs_sshd
def test_a_remote_host(follow, server):
    (server / "work").mkdir()
    shutil.copy("/bin/sleep", server / "my-service")
    start = "ssh server './my-service 20 </dev/null &>/dev/null &'\n"
    follow(start + commands("docs/guides/remote-host.md") + 'ssh server kill "$pid"')
    for report in ("run.kymo", "heap.kymo", "far.kymo"):
        assert share("stack LIKE '%;main;%'", report=report) > 80
    assert viewed()["hotspots"]
    assert "my-service" in value("SELECT command FROM processes", "service.kymo")


@pytest.mark.slow
@needs_perf
@needs_slurm
@needs_open_mpi
def test_slurm(follow, cluster):
    follow(commands("docs/guides/slurm.md"), cluster)
    [batch] = Path().glob("run-*")
    for report in ("job", "gathered.kymo", batch):
        assert tuples(SOURCES, report) == FOUR_RANKS
    assert stats("stragglers", report="job")[0]["rank"] == 3
    [row] = [row for row in stats("imbalance", report="job") if row["name"] == "sum_series"]
    assert row["max_rank"] == 3
    assert len(viewed()["sources"]) == 4


@pytest.mark.pytorch
@needs_packages
@needs_perf
@needs_namespaces
def test_pytorch(follow):
    # torchrun listens on every interface.
    alone = (
        "unshare",
        "--net",
        "--uts",
        "sh",
        "-ec",
        'ip link set lo up; hostname localhost; exec "$@"',
        "-",
    )
    path = f"{TOOLS}/pytorch/bin:{os.environ['PATH']}"
    for line in commands("docs/guides/pytorch.md").splitlines():
        follow(line, alone, PATH=path, GLOO_SOCKET_IFNAME="lo")
    for report in ("train.kymo", "waits.kymo", "ranks.kymo"):
        assert share("stack GLOB '*;Tones.__getitem__;*at::native::*'", report=report) > 1
    assert viewed()["hotspots"]
    assert share("stack LIKE '%;train;%_get_data%'", "kind = 'wait'", "waits.kymo") > 0
    assert value("SELECT count(*) FROM samples", "part.kymo") > 100
    assert [row["rank"] for row in stats("ranks", report="ranks.kymo")] == [0, 1]
    assert value("SELECT count(*) FROM ranges WHERE name = 'aten::linear'", "trace.json.gz") == 200
