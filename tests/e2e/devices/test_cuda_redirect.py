"""The agent's patching of CUPTI's symbol table, on NVIDIA's real files. Only our hooks are
called."""

import mmap
from pathlib import Path

import pytest
from harness import TOOLS, program, run

REDIRECTING = program("redirecting")
pytestmark = [
    pytest.mark.real,
    pytest.mark.skipif(
        not REDIRECTING.exists(), reason="CUPTI's headers were not found at build time"
    ),
]

CLIENT = """
int cuptiActivityEnable(int kind), cuptiFinalize(void);
int client_enable(int kind) { return cuptiActivityEnable(kind); }
int client_finalize(void) { return cuptiFinalize(); }
"""
LAZY, NOW = "-Wl,-z,relro,-z,lazy", "-Wl,-z,relro,-z,now"
LOADED_BEFORE = {"./lazy.so": [LAZY], "./bound.so": [NOW], "./no-plt.so": [NOW, "-fno-plt"]}
LOADED_LATER = {"./later.so": [NOW]}


def page_protections(path):
    """Returns the protection of each page of a mapped file, because mprotect may split a
    mapping."""
    pages = {}
    for line in Path(path).read_text().splitlines():
        span, protection, _, _, inode, *name = line.split(maxsplit=5)
        start, end = (int(address, 16) for address in span.split("-"))
        if inode != "0":
            pages |= dict.fromkeys(range(start, end, mmap.PAGESIZE), (*name, protection))
    return pages


# CUPTI 12.1 has its symbols in its code segment. Later releases have them in a read-only segment.
@pytest.mark.parametrize("version", [12.1, 13.0, 13.2])
def test_every_way_of_calling_the_real_cupti_reaches_the_hooks(version):
    library = TOOLS / f"cupti-{version}/lib/libcupti.so.{int(version)}"
    if not library.exists():
        pytest.skip(f"there is no {library.name} in {library.parent}")
    # Link the client to this very file, so that it asks for versioned symbols, as PyTorch does.
    Path("client.c").write_text(CLIENT)
    for name, flags in (LOADED_BEFORE | LOADED_LATER).items():
        run("cc", "-shared", "-fPIC", *flags, "-o", name, "client.c", library)

    result = run(REDIRECTING, library, *LOADED_BEFORE, "--", *LOADED_LATER)
    ways = [*LOADED_BEFORE, *LOADED_LATER, "dlsym"]
    assert result.stdout.splitlines() == [f"{way} 1001 2000" for way in ways]
    before = page_protections("maps-before")
    assert (str(library.resolve()), "r-xp") in before.values()
    assert page_protections("maps-after") == before
