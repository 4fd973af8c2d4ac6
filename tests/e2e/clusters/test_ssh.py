"""record --ssh and doctor --ssh, through a real sshd with a banner and a shell that prints text."""

import json
import os
import re
import shlex
import shutil
import signal
import socket
import sys
import tempfile
import time
from pathlib import Path

import pytest
from full_disk import check_that_recording_resumes
from gpu import STANDIN, needs_nvml_standin
from harness import (
    BUILD,
    KYMOPROF,
    REPORT,
    SOURCE,
    children_of,
    coverage,
    heap_sites,
    kymoprof,
    needs_namespaces,
    needs_nvtx,
    needs_perf,
    program,
    record,
    recording,
    run,
    started,
    tuples,
    value,
    wait_for_rows,
    wait_until,
)

TARGETS = BUILD / "lib/kymoprof/targets"
pytestmark = [
    pytest.mark.real,
    pytest.mark.skipif(not Path("/usr/sbin/sshd").exists(), reason="sshd is not installed"),
    pytest.mark.skipif(not TARGETS.exists(), reason="this build has no remote recorder"),
]


class Host:
    def __init__(self, folder):
        self.folder, self.home = folder, folder / "home"
        self.ssh = ["ssh", "-F", str(folder / "ssh_config")]
        self.login = (self.home / ".bashrc").read_text()

    def options(self, *more):
        return "--ssh", "rig", "--ssh-command", shlex.join([*self.ssh, *more])

    def configured(self, settings, ssh="ssh"):
        """Returns kymoprof's options for a user whose ssh configuration also has these lines."""
        Path("config").write_text(f"{(self.folder / 'ssh_config').read_text()}{settings}\n")
        return "--ssh", "rig", "--ssh-command", f"{ssh} -F config"

    def at_login(self, lines):
        (self.home / ".bashrc").write_text(f"{self.login}{lines}\n")

    def under(self, prefix):
        """Runs the command of each login under this wrapper command."""
        self.at_login(f'exec {prefix} sh -c "$BASH_EXECUTION_STRING"')

    def pretend(self, system, processor, release):
        facts = f"-s) echo {system};; -m) echo {processor};; -r) echo {release};;"
        Path("uname").write_text(f"#!/bin/sh\ncase $1 in {facts} esac\n")
        Path("uname").chmod(0o755)
        self.at_login(f"PATH={Path.cwd()}:$PATH")

    def recorders(self):
        found = []
        for link in Path("/proc").glob("[0-9]*/exe"):
            try:
                found += [link] if os.readlink(link).startswith(str(self.home)) else []
            except OSError:
                continue
        return found


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sshd")
    run("bash", SOURCE / "tests/rigs/sshd.sh", "start", folder)
    yield Host(folder)
    run("bash", SOURCE / "tests/rigs/sshd.sh", "stop", folder)


@pytest.fixture
def host(server):
    yield server
    server.at_login("")
    shutil.rmtree(server.home / ".cache", ignore_errors=True)


def with_mounts(*mounts):
    """Returns a prefix that mounts a tmpfs on each folder, but keeps the rig's own files
    reachable."""
    script = "".join(f"mount -t tmpfs -o {how} rig {where} && " for where, how in mounts)
    return shlex.join(["unshare", "--mount", "sh", "-c", script + 'exec "$@"', "sh"])


def fails_with(cause, *options):
    result = record(*options, "true", check=False)
    assert (result.returncode, result.stdout) == (125, "")
    [message] = result.stderr.splitlines()
    assert re.search(cause, message)
    assert not list(Path().glob("*.kymo*"))


@pytest.mark.parametrize("kernel", ["this one", "2.6.18"])
def test_the_heap_is_the_same_as_here(host, kernel):
    words = ("-t", "heap", program("allocating"), "known")
    record(*words)
    here = heap_sites("stack LIKE '%;main;%'")
    if kernel == "2.6.18":
        # Imitate the old kernel only for the recorder, because this machine's shell needs newer
        # calls.
        record(*host.options(), "true")
        [recorder] = host.home.glob(".cache/kymoprof/*/bin/kymoprof")
        real = recorder.rename(recorder.with_name("real"))
        recorder.write_text(f'#!/bin/sh\nexec {program("old_kernel")} {real} "$@"\n')
        recorder.chmod(0o700)
        # On the old kernel, glibc's first malloc sets errno. Preload a library that allocates
        # before the program checks errno.
        host.at_login("export LD_PRELOAD=libstdc++.so.6")
    result = record(*host.options(), *words)
    assert "AUTHORISED" in result.stderr and "Quota" not in result.stdout + result.stderr
    assert here["leak"] == (7, 7000, 7000, 7000)
    assert heap_sites("stack LIKE '%;main;%'") == here
    assert (coverage("heap")["status"], value("SELECT complete FROM sources")) == ("collected", 1)
    if kernel == "2.6.18":
        assert "Function not implemented" in record(*host.options(), "true").stderr


@needs_perf
def test_samples_have_their_names_and_lines(host):
    record(*host.options(), program("split"), "0.3")
    assert value("SELECT avg(rooted AND stack LIKE '%;main;%') FROM samples") > 0.9
    assert value("SELECT count(*) FROM frames WHERE file LIKE '%/split.c' AND line > 0") > 0


@needs_nvtx
def test_losses_come_back_as_rows(host):
    record(*host.options(), "-t", "nvtx", "--delay", "1h", "true")
    [(cause, sentence)] = tuples("SELECT cause, detail FROM losses")
    assert cause == "nothing_captured" and coverage("nvtx")["detail"].endswith(sentence)


def test_arguments_streams_and_status_pass_through(host):
    words = [
        "two words",
        "it's",
        '"',
        "$(touch made)",
        "`touch made`",
        "",
        "\\",
        "\n",
        "한글",
        "-x",
    ]
    script = """import json, sys
print(json.dumps([sys.argv[1:], sys.stdin.read()])); print("aside", file=sys.stderr); sys.exit(7)"""
    text = "line\0~.\n" * 500_000
    result = record(
        "-q", *host.options(), sys.executable, "-c", script, *words, input=text, check=False
    )
    assert json.loads(result.stdout) == [words, text]
    assert result.returncode == 7 and result.stderr.endswith("aside\n")
    assert not (host.home / "made").exists()
    assert value("SELECT exit_status FROM sources") == 7


def check_that_streams_pass(*options):
    script = "cat; echo aside >&2; exit 7"
    result = record("-q", *options, "sh", "-c", script, input="a\n~.\n", check=False)
    assert (result.returncode, result.stdout) == (7, "a\n~.\n"), result.stderr
    assert "aside\n" in result.stderr and value("SELECT complete FROM sources") == 1
    return result


@pytest.mark.parametrize(
    "settings",
    [
        "RemoteCommand echo an interactive shell",
        "RequestTTY force",
        "SessionType none",
        "SessionType subsystem",
        "StdinNull yes",
        "PermitLocalCommand yes\nLocalCommand touch ran",
        "IgnoreUnknown UseKeychain\nUseKeychain yes\nRemoteCommand true",
    ],
    ids=lambda settings: " ".join(settings.split()[:2]),
)
def test_settings_for_logins_and_tunnels_do_no_harm(host, settings):
    check_that_streams_pass(*host.configured(settings))
    assert not Path("ran").exists()


def test_ssh_stays_our_child_so_that_we_can_end_it(host):
    with recording(*host.configured("ForkAfterAuthentication yes"), "sh", "-c", "echo; cat") as job:
        assert job.stdout.readline() == "\n"
        wait_for_rows("processes")
        [ssh] = children_of(job.pid)
        os.kill(ssh, signal.SIGKILL)
        assert job.wait(30) == 255


def test_a_forwarding_whose_port_is_taken_is_only_a_warning(host):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        place = f"127.0.0.1:{taken.getsockname()[1]}"
        settings = f"ExitOnForwardFailure yes\nLocalForward {place} {place}"
        assert "cannot listen" in check_that_streams_pass(*host.configured(settings)).stderr


def test_the_program_can_use_a_forwarding(host):
    with tempfile.TemporaryDirectory() as short, socket.create_server(("127.0.0.1", 0)) as ours:
        settings = f"RemoteForward {short}/there 127.0.0.1:{ours.getsockname()[1]}"
        script = f"""import socket
link = socket.socket(socket.AF_UNIX); link.connect("{short}/there"); print(link.recv(1))"""
        ours.settimeout(60)
        with recording(*host.configured(settings), sys.executable, "-c", script) as job:
            with ours.accept()[0] as link:
                link.sendall(b"x")
            assert job.communicate()[0] == "b'x'\n"


@pytest.mark.parametrize("persists", ["no", "60"])
def test_our_connection_is_shared_only_if_its_master_goes_to_the_background(host, persists):
    """Without ControlPersist, the recording would have to wait for logins that share its
    connection."""
    with tempfile.TemporaryDirectory() as short:
        settings = f"ControlMaster auto\nControlPath {short}/master\nControlPersist {persists}"
        options, ssh = host.configured(settings), ("ssh", "-F", "config", "rig")
        try:
            with recording(*options, "sh", "-c", "echo; read line") as job:
                job.stdout.readline()
                assert Path(short, "master").exists() == (persists != "no")
                with started(*ssh, "echo; echo in; cat") as login:
                    assert "in\n" in login.stdout
                    job.communicate("\n", timeout=60)
                    assert (job.returncode, login.poll()) == (0, None)
                    # Either way there is a master now, and no key is needed.
                    options = (*options[:-1], f"{options[-1]} -oPubkeyAuthentication=no")
                    check_that_streams_pass(*options)
        finally:
            run(*ssh, "-O", "exit", check=False)


def script_named(path, text):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(f"#!/bin/sh\n{text}\n")
    Path(path).chmod(0o755)
    return f"./{path}"


@pytest.mark.parametrize(
    ("unknown", "settings"),
    [("SessionType|StdinNull|ForkAfter", "RemoteCommand true"), ("-G|-o[A-Z]", "RequestTTY force")],
    ids=["before 8.7", "before 6.8"],
)
def test_an_older_client_gets_no_option_that_it_does_not_know(host, unknown, settings):
    """Wraps today's ssh client in a script that refuses the newer options and doesn't list them."""
    older = f"""for word; do
    if printf '%s\\n' "$word" | grep -qE -e '^(-o)?({unknown})'; then
        echo "Bad configuration option: $word" >&2; exit 255
    fi
done
case " $* " in *" -G "*) ssh "$@" | grep -viE -e '^({unknown})';; *) exec ssh "$@";; esac"""
    check_that_streams_pass(*host.configured(settings, script_named("older/ssh", older)))


def test_a_remote_command_is_overridden_behind_env_and_explained_behind_another_wrapper(host):
    wrapper = script_named("wrapper", 'exec ssh "$@"')
    fails_with("add -oRemoteCommand=none", *host.configured("RemoteCommand true", wrapper))
    check_that_streams_pass(*host.configured("RemoteCommand true", "env A=b ssh"))


def test_a_missing_program_ends_as_it_does_here(host):
    result = record(*host.options(), "no-such-program", check=False)
    assert result.returncode == 127 and "no-such-program" in result.stderr
    assert not Path(REPORT).exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_our_group_ends_the_program_and_the_report_is_whole(host, number):
    with recording(*host.options(), "sh", "-c", "echo ready; exec sleep 100") as job:
        assert job.stdout.readline() == "ready\n"
        os.killpg(job.pid, number)
        assert job.wait() == -number
    assert value("SELECT complete FROM sources") == 1


@needs_nvml_standin
def test_power_arrives_from_the_standin(host):
    host.at_login(f"export LD_LIBRARY_PATH={STANDIN / 'nvml-new'}")
    query = """SELECT DISTINCT devices.name, unit FROM counters JOIN devices USING (device)
               WHERE counters.name = 'power' AND value > 0 AND devices.name LIKE 'Stand-in%'"""
    with recording(*host.options(), "sh", "-c", "read line") as job:
        wait_for_rows(f"({query}) WHERE name = 'Stand-in GPU 1'")
        job.communicate("\n")
    assert sorted(tuples(query)) == [("Stand-in GPU 0", "W"), ("Stand-in GPU 1", "W")]


def steps_of_doctor(*options):
    result = kymoprof("doctor", "--format", "json", *options, check=False)
    return result.returncode, {row["check"]: row for row in json.loads(result.stdout)}


def test_the_collector_is_uploaded_once_into_a_private_folder(host):
    cache = host.home / ".cache/kymoprof"
    code, first = steps_of_doctor(*host.options())
    assert code == 0 and first["collector"]["detail"].startswith(f"Uploaded to {cache}/")
    assert cache.stat().st_mode & 0o777 == 0o700 and "cpu" in first
    assert steps_of_doctor(*host.options())[1]["collector"]["detail"].startswith("Already in")
    next(cache.glob("*/lib/kymoprof/libkymoprof-agent.so")).unlink()
    assert steps_of_doctor(*host.options())[1]["collector"]["detail"].startswith("Uploaded")


@needs_namespaces
@pytest.mark.parametrize(("how", "cause"), [("size=1m", "No space left"), ("noexec", "noexec")])
def test_another_folder_serves_where_home_is_unfit(host, how, cause):
    host.under(f"env TMPDIR={Path.cwd()} {with_mounts((host.home, how))}")
    detail = steps_of_doctor(*host.options())[1]["collector"]["detail"]
    assert detail.startswith(f"Uploaded to {Path.cwd()}/kymoprof-") and cause in detail
    assert record("-t", "heap", *host.options(), "echo", "ran").stdout == "ran\n"
    assert coverage("heap")["status"] == "collected"


@needs_namespaces
def test_no_disk_space_is_one_message(host):
    host.under(
        with_mounts(*((where, "size=64k") for where in (host.home, "/tmp", "/var/tmp", "/dev/shm")))
    )
    fails_with("no place for the recorder.*No space left on device.*make room", *host.options())


def test_an_unreachable_host_is_one_message(host):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        options = host.options("-p", str(closed.getsockname()[1]))
        fails_with("Connection refused", *options)
        code, steps = steps_of_doctor(*options)
    assert (code, list(steps), steps["ssh"]["status"]) == (1, ["ssh"], "unavailable")


def test_a_host_that_never_answers_is_one_message():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        command = f"ssh -F /dev/null -p {silent.getsockname()[1]}"
        fails_with("timed out", "--ssh", "127.0.0.1", "--ssh-command", command)


def test_a_refused_key_and_an_unknown_host_key_are_one_message_each(host):
    fails_with("Permission denied.*authorized_keys", *host.options("-oPubkeyAuthentication=no"))
    fails_with("Host key verification failed", *host.options("-oUserKnownHostsFile=/dev/null"))


@pytest.mark.parametrize(
    ("facts", "cause"),
    [
        (("Linux", "ppc64le", "5.14.0"), "unsupported processor, ppc64le"),
        (("Linux", "x86_64", "2.6.9-89.EL"), "Linux 2.6.9-89.EL.*2.6.18 or later"),
        (("Darwin", "arm64", "23.1.0"), "runs Darwin"),
    ],
)
def test_an_unfit_system_is_one_message(host, facts, cause):
    host.pretend(*facts)
    fails_with(cause, *host.options())
    code, steps = steps_of_doctor(*host.options())
    assert (code, [step["status"] == "unavailable" for step in steps.values()]) == (
        1,
        [False, True],
    )


def test_a_cut_connection_leaves_a_report_and_no_collector(host):
    """As under plain ssh, the program gets no signal, and sees its streams close."""
    script = f"""import sys, time
print("ready", flush=True)
sys.stdin.read()
try:
    while True:
        print("lost", flush=True)
        time.sleep(0.05)
except BrokenPipeError:
    open({str(Path.cwd() / "outlived")!r}, "w")"""
    with recording("-t", "heap", *host.options(), sys.executable, "-c", script) as job:
        assert job.stdout.readline() == "ready\n"
        wait_for_rows("(SELECT sum(leaked_bytes) AS bytes FROM heap_sites) WHERE bytes > 100000")
        assert host.recorders()
        [ssh] = children_of(job.pid)
        os.kill(ssh, signal.SIGKILL)
        assert job.wait() == 255
        assert "was lost" in job.stderr.read()
    wait_until(lambda: Path("outlived").exists() and not host.recorders())
    assert value("SELECT complete FROM sources") == 0
    assert value("SELECT sum(leaked_bytes) FROM heap_sites") > 100_000


@needs_perf
def test_limits_and_control_work_from_here(host):
    words = (
        "--paused",
        "--max-size",
        "200k",
        "sh",
        "-c",
        f"echo ready; read a; {program('split')} 0.2",
    )
    with recording(*host.options(), *words) as job:
        kymoprof("control", str(job.pid), "start")  # while it is still logging in
        assert job.stdout.readline() == "ready\n"
        job.communicate("\n")
    assert job.returncode == 0 and value("SELECT count(*) FROM samples") > 50


def test_under_nohup_a_hangup_ends_nothing(host):
    words = ("nohup", KYMOPROF, "record", "-o", REPORT, *host.options())
    with started(*words, "sh", "-c", "echo ready; read a; echo done") as job:
        assert job.stdout.readline() == "ready\n"
        os.killpg(job.pid, signal.SIGHUP)
        time.sleep(0.2)
        assert (job.communicate("\n")[0], job.returncode) == ("done\n", 0)


def test_unread_output_holds_up_neither_the_report_nor_a_signal(host):
    script = "yes & yes >&2 & sleep 0.5; sleep 0.6; exec sleep 100"
    with recording(*host.options(), "sh", "-c", script) as job:
        wait_for_rows("processes WHERE command = 'sleep 100'")
        job.send_signal(signal.SIGINT)
        wait_until(lambda: value("SELECT complete FROM sources"))


@needs_nvtx
@needs_namespaces
def test_recording_resumes_when_the_disk_at_home_has_room(host):
    check_that_recording_resumes(*host.options())


def test_a_report_that_is_deleted_at_home_is_put_back(host):
    with recording(*host.options(), "sh", "-c", "echo; read line") as job:
        job.stdout.readline()
        Path(REPORT).unlink()
        wait_until(Path(REPORT).exists)
        assert "has been put back" in job.communicate("\n")[1]
    assert value("SELECT complete FROM sources") == 1
