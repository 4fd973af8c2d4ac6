"""Each way to install in docs/guides/installing.md, with the checkout out of reach."""

import os
import re
import shutil
import tarfile
from pathlib import Path

import pytest
from compiling import compile_with
from gpu import OPENCL_PROGRAM, needs_pocl, pocl
from harness import (
    BUILD,
    REPORT,
    SOURCE,
    TOOLS,
    coverage,
    heap_sites,
    kymoprof,
    needs_namespaces,
    needs_nvtx,
    needs_perf,
    program,
    run,
    share,
    started,
    value,
)
from pages import (
    DEB,
    TARBALL,
    add_browser,
    commands,
    needs_packages,
    needs_programs,
    viewed,
    write_program,
)

INSTALLING = "docs/guides/installing.md"
USE = f"""
command -v kymoprof >found
kymoprof record -t cpu,heap,nvtx,opencl -o {REPORT} -- sh -ec '
    ./split 0.1; ./allocating known; ./annotated all; ./opencl everything'
kymoprof view {REPORT}
man -w kymoprof >>found
"""


def needs_a_machine(test):
    for mark in (needs_namespaces, needs_perf, needs_nvtx, needs_pocl, needs_programs("man")):
        test = mark(test)
    return test


@pytest.fixture(scope="module")
def kernel_cache():
    """Shares one kernel cache, so that PoCL compiles only once."""
    run(OPENCL_PROGRAM, "everything", env=pocl())
    return pocl()["POCL_CACHE_DIR"]


@pytest.fixture
def on_a_machine(kernel_cache):
    def run_script(script, **variables):
        for name in ("split", "allocating", "annotated", "opencl"):
            shutil.copy(program(name), ".")
        shutil.copytree(kernel_cache, "kernels")
        write_program("tools/sudo", 'exec "$@"')
        own = {"PATH": "/mnt/tools:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/tmp"}
        environment = pocl(POCL_CACHE_DIR="/mnt/kernels") | add_browser() | own | variables
        rig = ("bash", SOURCE / "tests/rigs/machine.sh", SOURCE, BUILD, "--")
        script = f'test ! -e "{SOURCE}/Makefile"; test ! -e "{BUILD}/bin"\n{script}'
        return run(*rig, "bash", "-euc", script, env=environment)

    return run_script


def assert_it_worked_from(prefix):
    found, manual = Path("found").read_text().splitlines()
    assert found == f"{prefix}/bin/kymoprof" and manual.startswith(prefix)
    assert value("SELECT count(*) FROM samples WHERE module = 'split' AND rooted") > 50
    assert heap_sites("stack LIKE '%;main;%'")["leak"] == (7, 7000, 7000, 7000)
    assert value("SELECT count(duration_ns) FROM ranges") > 0
    assert value("SELECT count(duration_ns) FROM kernels") == 202
    assert {coverage(name)["status"] for name in ("heap", "nvtx", "opencl")} == {"collected"}
    assert all(viewed()[name] for name in ("leaks", "ranges", "kernels"))
    assert "split" in str(viewed()["hotspots"])


@pytest.mark.real
@needs_packages
@needs_a_machine
@needs_programs("zsh")
def test_the_deb_installs_records_views_and_leaves_nothing(on_a_machine):
    shutil.copy(DEB, ".")
    result = on_a_machine(
        f"""rm -f /var/lib/man-db/auto-update
            {commands(INSTALLING, "The Debian package")}{USE}
            zsh -fc 'autoload compinit; compinit -D; echo "completed by $_comps[kymoprof]"'
            dpkg --verify kymoprof
            dpkg --purge kymoprof
            find /run/usr/upper -name '*kymoprof*' >left""",
    )
    assert_it_worked_from("/usr")
    assert "completed by _kymoprof" in result.stdout
    assert Path("left").read_text() == "" and not Path("/usr/bin/kymoprof").exists()


@pytest.mark.real
@needs_packages
@needs_a_machine
def test_the_tarball_needs_no_root_nor_library_in_a_folder_with_spaces(on_a_machine):
    shutil.copy(TARBALL, ".")
    Path("steps").write_text(commands(INSTALLING, "The tarball") + USE)
    on_a_machine(
        """rm /usr/lib/*/lib{civetweb,deflate,dw,elf,sodium,sqlite3}[.-]*
           mkdir "$HOME"
           chown -R 54321 .
           setpriv --reuid=54321 --regid=54321 --clear-groups bash -eu steps""",
        HOME="/mnt/my home",
    )
    assert_it_worked_from("/mnt/my home/kymoprof")


@pytest.mark.real
@needs_a_machine
def test_cmake_installs_this_build_in_a_folder_with_spaces(on_a_machine):
    run("cmake", "--install", BUILD, "--prefix", Path.cwd() / "my tools")
    on_a_machine('PATH="/mnt/my tools/bin:$PATH"' + USE)
    assert_it_worked_from("/mnt/my tools")


@pytest.mark.slow
@needs_a_machine
@pytest.mark.skipif(not (SOURCE / ".git").exists(), reason="this is not a git checkout")
def test_a_clone_builds_and_installs(on_a_machine, monkeypatch):
    monkeypatch.setattr("harness.TIMEOUT_S", 900)
    run("git", "clone", "-q", SOURCE.as_uri(), "clone")
    on_a_machine(
        f"""(cd clone\n{commands(INSTALLING, "From source")})\nrm -r clone{USE}""",
        KYMOPROF_NO_INSTALL="1",
        CMAKE_OPTIONS="-DCMAKE_BUILD_TYPE=None",
    )
    assert_it_worked_from("/usr/local")


@pytest.mark.slow
@needs_packages
@needs_programs("lintian")
def test_lintian_has_no_complaint():
    assert run("lintian", "--fail-on", "error,warning", DEB, check=False).stdout == ""


@pytest.mark.real
@needs_packages
@needs_namespaces
@needs_nvtx
@needs_programs("micromamba")
def test_the_tarball_records_and_views_with_nothing_but_glibc_2_12():
    rig = TOOLS / "oldglibc"
    run("bash", SOURCE / "tests/rigs/oldglibc.sh", "start", rig)
    run("tar", "-xf", TARBALL, "--strip-components=1")
    old = compile_with(rig / "cc", "old_host")
    inside = (rig / "run", "LOGNAME=me", "SSH_CONNECTION=a 1 b 22", "bin/kymoprof")
    run(*inside, "record", "-t", "cpu,heap,nvtx", "-o", REPORT, old)
    assert share("rooted AND stack LIKE '%;in_thread;%'") > 80
    assert heap_sites("function = 'in_thread'")["in_thread"][0] == 1000
    assert value("SELECT count(duration_ns) FROM ranges") == 1000
    assert run(*inside, "stats", REPORT).stdout == kymoprof("stats", REPORT).stdout
    with started(*inside, "view", REPORT) as viewer:
        url = viewer.stdout.readline().strip()
        assert " me@" in viewer.stderr.readline()
        run("sh", "-c", '"$BROWSER" "$0"; exit', url, env=os.environ | add_browser(), check=False)
    assert "spin" in str(viewed()["hotspots"])


def owners(paths):
    found = run("dpkg-query", "-S", *paths).stdout
    return set(re.findall(r"^[^:]+", found, re.MULTILINE))


def linked_libraries():
    lines = (BUILD / f"CMakeFiles/{name}.dir/link.txt" for name in ("kymoprof", "remote_recorder"))
    return {
        word for line in lines for word in line.read_text().split() if word.startswith("/usr/lib")
    }


@pytest.mark.real
@needs_packages
@pytest.mark.parametrize("kind", ["deb", "tarball"])
def test_a_package_has_the_collectors_and_every_licence(kind):
    if kind == "deb":
        run("dpkg-deb", "-x", DEB, ".")
    else:
        with tarfile.open(TARBALL) as archive:
            assert {
                (member.uid, member.mode & 0o002) for member in archive if not member.issym()
            } == {(0, 0)}
        Path("usr").mkdir()
        run("tar", "-xf", TARBALL, "-C", "usr", "--strip-components=1")
    for processor in ("x86_64", "aarch64"):
        target = Path("usr/lib/kymoprof/targets", processor)
        assert os.access(target / "bin/kymoprof", os.X_OK)
        assert (target / "lib/kymoprof" / processor / "libkymoprof-tracer.so").exists()
    folder = Path("usr/share/doc/kymoprof/third-party")
    query = ("dpkg-query", "-W", "-f", "${source:Package}\n")
    linked = set(run(*query, *owners(linked_libraries())).stdout.split())
    listed = set(re.findall(r"^[^=\n]+(?==)", (folder / "SOURCES").read_text(), re.MULTILINE))
    assert {"elfutils", "musl", "civetweb", "libsodium"} <= linked <= listed
    assert all((folder / f"{name}.txt").stat().st_size > 500 for name in listed)
    assert {"LGPL-2.1", "LGPL-3", "GPL-3"} <= set(os.listdir(folder / "common-licenses"))


@pytest.mark.real
def test_nothing_of_libiberty_that_is_under_the_plain_gpl_is_linked():
    [archive] = {path for path in linked_libraries() if path.endswith("libiberty.a")}
    defined = run("nm", "-gA", "--defined-only", archive).stdout
    ours = set(run("nm", "-gj", "--defined-only", BUILD / "bin/kymoprof").stdout.split())
    members = {
        name for name, symbol in re.findall(r":(.*)\.o:.* (\w+)\n", defined) if symbol in ours
    }
    assert members == {"cp-demangle", "rust-demangle", "safe-ctype"}
