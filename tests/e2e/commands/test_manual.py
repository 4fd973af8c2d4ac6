"""The man page in man, and the completions at a real prompt of bash and of zsh."""

import os
import pty
import re
import select
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, KYMOPROF, kymoprof, run
from pages import commands, needs_programs, write_program

pytestmark = pytest.mark.real
NAMES = re.findall(r"^  (\w+) +[A-Z]", kymoprof("help").stdout, re.MULTILINE)
# These setups bind Ctrl-T to print the current command line and clear it.
SETUPS = {
    "bash": r"""
        bind 'set show-all-if-ambiguous on'; bind 'set page-completions off'
        bind 'set completion-query-items 0'
        show() { printf '\n<%s>\n' "$READLINE_LINE"; READLINE_LINE=; }
        bind -x '"\C-t": show'
        HOSTFILE=hosts
    """,
    "zsh": r"""
        autoload compinit; compinit -u -D; LISTMAX=1000; unsetopt list_ambiguous
        show() { printf '\n<%s>\n' "$BUFFER"; BUFFER=; }
        zle -N show; bindkey -e; bindkey '^T' show
        zstyle ':completion:*' hosts login-node
    """,
}


def options_of(name):
    return re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", kymoprof("help", name).stdout, re.MULTILINE)


class Prompt:
    def __init__(self, terminal):
        self.terminal = terminal

    def type(self, keys):
        """Types the keys. Returns the resulting command line, and any completions that were
        listed."""
        os.write(self.terminal, f"{keys}\x14".encode())
        seen = ""
        while not (line := re.search(r"\n<(.*)>\r+\n", seen)):
            assert select.select([self.terminal], [], [], 30)[0], seen
            seen += os.read(self.terminal, 65536).decode(errors="replace")
        assert not re.search(r"_kymoprof|_arguments|bash:", seen), seen
        return line[1].rstrip(), re.sub(r"\x1b\[\d*\w|\0", " ", seen[: line.start()])


@pytest.fixture(scope="module", params=["bash", "zsh", "zsh by fpath"])
def prompt(request, tmp_path_factory):
    shell = request.param.split()[0]
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    folder = tmp_path_factory.mktemp("shell")
    (folder / "my run.kymo").touch()
    (folder / "hosts").write_text("127.0.0.1 login-node\n")
    write_program(folder / "bin/solver-of-ours", "")
    if request.param == shell:
        setup = SETUPS[shell] + commands("docs/guides/installing.md", "Completion", shell)
    else:
        setup = f'fpath+=("{BUILD}/share/zsh/site-functions")' + SETUPS[shell]
    (folder / ".zshrc").write_text(f"PS1='$ '\n{setup}")
    words = ("bash", "--rcfile", ".zshrc") if shell == "bash" else ("zsh", "--no-globalrcs")
    path = f"{KYMOPROF.parent}:{folder}/bin:/usr/bin:/bin"
    environment = {"HOME": str(folder), "PATH": path, "TERM": "vt100"}
    ours, theirs = pty.openpty()
    run("stty", "rows", "500", "columns", "300", stdin=theirs)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(("setsid", "-c", *words), cwd=folder, env=environment, **streams) as it:
        try:
            yield Prompt(ours)
        finally:
            it.kill()
            os.close(ours)
            os.close(theirs)


COMPLETED = {
    "rec": "record",
    "help doc": "help doctor",
    "--vers": "--version",
    "record --keep-l": "record --keep-last",
    "record -t he": "record -t heap",
    "record -fqt cpu,he": "record -fqt cpu,heap",
    "record --trace=cpu,wa": "record --trace=cpu,wait",
    "record --ssh me@login-": "record --ssh me@login-node",
    "record --ssh me@host --capture-range nvtx:a --pau": (
        "record --ssh me@host --capture-range nvtx:a --paused"
    ),
    "record -o run solver-of": "record -o run solver-of-ours",
    "record -- bin/so": "record -- bin/solver-of-ours",
    "record solver-of-ours --keep": "record solver-of-ours --keep",
    "record -- solver-of-ours my": r"record -- solver-of-ours my\ run.kymo",
    "record --log my": r"record --log my\ run.kymo",
    "record -F my": "record -F my",
    "control 1 sta": "control 1 start",
    "stats my": r"stats my\ run.kymo",
    "stats x -r hotspots,top": "stats x -r hotspots,top-down",
    "stats --format j": "stats --format json",
    "diff -r incl": "diff -r inclusive",
    "merge a b my": r"merge a b my\ run.kymo",
    "sql x my": "sql x my",
    "export --type perf": "export --type perfetto",
    "generate z": "generate zsh",
}


def test_tab_completes_commands_options_values_and_operands(prompt):
    # zsh appends the likely next character, and removes it if the user types a different one.
    found = {typed: prompt.type(f"kymoprof {typed}\t")[0].rstrip("=,") for typed in COMPLETED}
    assert found == {typed: f"kymoprof {line}" for typed, line in COMPLETED.items()}


def test_tab_offers_every_command_and_option_of_the_help(prompt):
    assert "record" in NAMES and set(NAMES) <= set(prompt.type("kymoprof \t")[1].split())
    for name in NAMES:
        offered = re.findall(r"--[\w-]+", " ".join(prompt.type(f"kymoprof {name} --\t")))
        assert {*options_of(name), "--help"} <= set(offered), name


@needs_programs("shellcheck")
def test_the_completion_for_bash_is_clean():
    script = kymoprof("generate", "bash").stdout
    assert run("shellcheck", "-", input=script, check=False).stdout == ""


@needs_programs("man")
def test_the_man_page_says_all_that_the_help_does_without_a_warning():
    Path("kymoprof.1").write_text(kymoprof("generate", "man").stdout)
    environment = os.environ | {"MANWIDTH": "80", "LC_ALL": "C.UTF-8"}
    result = run("man", "--warnings=w", "-l", "kymoprof.1", env=environment)
    assert result.stderr == ""
    page = " ".join(result.stdout.split())
    for name in NAMES:
        for line in kymoprof("help", name).stdout.splitlines():
            if line != "Options:" and not line.startswith("Usage:"):
                assert " ".join(line.split()) in page
