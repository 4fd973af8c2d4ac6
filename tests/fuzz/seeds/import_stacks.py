import gzip

import import_samples
from foreign import FOLDED, PERF_SCRIPT, write
from harness import run


def make():
    for name, contents in import_samples.stacks().items():
        write(name, contents)
    text = FOLDED.encode()
    write("members.gz", gzip.compress(text, mtime=0) * 2 + bytes(3))
    # Use no compression and no checksum, so that a mutation of the text reaches the parser.
    write("cut.gz", gzip.compress(PERF_SCRIPT.encode(), 0, mtime=0)[:-8])
    run("zstd", "--no-check", "--rm", write("long", text * 50))
    write("utf-16", "é𝄞;a 1\r".encode("utf-16") + FOLDED.replace("\n", "\r").encode("utf-16-le"))
    write("bom", "\ufeff" + FOLDED)
    write("perf.data", "PERFILE2")
