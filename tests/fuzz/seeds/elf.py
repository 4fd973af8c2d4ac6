"""One small library, compiled in several ways, and a JIT's map."""

import subprocess
from pathlib import Path

SOURCE = r"""
int elsewhere(int);
const char hook[] = "NVTX_INJECTION";
static inline __attribute__((always_inline)) int inner(int n) { return elsewhere(n) * 3; }
static inline __attribute__((always_inline)) int outer(int n)
{
    for (int i = 0; i < n; i++)
        n -= inner(i);
    return n;
}
int mangled(int) __asm__("_ZN5space4workIiEET_S1_.part.0");
int mangled(int n) { return outer(n) + 1; }
int plain(int n) { return __builtin_expect(n, 0) ? inner(n) : 2; }
int __alias(int) __attribute__((alias("plain")));
__asm__(".text\n.globl untyped\nuntyped: ret");
"""
SMALL = "-O1 -fPIC -shared -nostdlib -fdebug-prefix-map={folder}=/proc/self/absent"
PACKED = "-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16,-z,common-page-size=16"
WAYS = {
    "dwarf-5": "-gdwarf-5 -Wl,--build-id",
    "dwarf-4-32-bit": "-gdwarf-4 -m32 -Wl,--no-eh-frame-hdr",
    "compressed": "-g -gz",
    "split": "-g -gsplit-dwarf",
    "stripped": "-s -fcf-protection -Wl,--build-id,-z,now",
}


def make():
    for name, options in WAYS.items():
        words = [*SMALL.split(), PACKED, *options.split(), "-xc", "-", "-o", name]
        words = [word.format(folder=Path.cwd()) for word in words]
        subprocess.run(["gcc", *words], input=SOURCE, text=True, check=True)
    subprocess.run(["objcopy", "--add-gnu-debuglink=dwarf-5", "stripped"], check=True)
    for path in Path().glob("*.dwo"):
        path.unlink()
    Path("jit").write_text(
        "7f00 40 LazyCompile:*work a.js:1\n7f40 20 py::f:/a.py\r\n0x7f20 0x30\tnewer\n8000 0 none\n"
        "ffffffffffffff00 200 wraps\n9000 10 unfinished"
    )
