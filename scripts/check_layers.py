"""Checks the layering of src. It fails if a file includes a higher layer, if the folders of one
layer have an include cycle, or if a lower layer prints."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

# Includes are transitive: a layer may also include whatever the layers listed for it may include.
BELOW: dict[str, list[str]] = {
    "base": [],
    "os": ["base"],
    "wire": [],
    "unwind": [],
    "inject": ["wire"],
    "agent": ["inject", "unwind"],
    "arch": ["agent"],
    "nvml": ["wire"],
    "symbols": ["os"],
    "report": ["os"],
    "remote": ["report"],
    "record": ["inject", "unwind", "symbols", "remote"],
    "collectors": ["record", "agent"],
    "import": ["report"],
    "query": ["report"],
    "analysis": ["query"],
    "viewer": ["analysis"],
    "export": ["viewer"],
    "serve": ["viewer"],
    "render": ["analysis"],
    "command": ["collectors", "import", "export", "render"],
    "compat": ["command"],
    "cli": ["compat", "serve"],
}

PRINTING_LAYERS = {"command", "render", "compat", "cli"}
# This folder is exempt: it supplies functions that a C library lacks, and some of them print.
LIBC_FOLDER = "libc"
# These need no library, so the code that runs inside a target may include them too.
FOR_EVERY_LAYER = {"arch/processor.h", "base/utf8.h"}
SYSTEMS = {"posix", "windows"}
INCLUDE = re.compile(r'\s*#\s*include\s+"([^"]*)"')
PRINTING = re.compile(r"\b(stdout|stderr)\b|\b(printf|puts|putchar|perror)\(")


def reachable(layer: str) -> set[str]:
    return {layer}.union(*(reachable(lower) for lower in BELOW[layer]))


def violations(root: Path) -> Iterator[str]:
    for path in sorted(root.rglob("*.[ch]")):
        layer = path.relative_to(root).parts[0]
        if layer not in BELOW:
            yield f"{path}: {layer} is not a layer; add it to {Path(__file__).name}"
            continue
        for number, line in enumerate(path.read_text().splitlines(), 1):
            include = INCLUDE.match(line)
            if include and include[1] in FOR_EVERY_LAYER:
                continue
            if include and (".." in include[1] or include[1].split("/")[0] not in reachable(layer)):
                yield f"{path}:{number}: {layer} may not include {include[1]}"
            may_print = layer in PRINTING_LAYERS or path.parent.name == LIBC_FOLDER
            if not may_print and PRINTING.search(line):
                yield f"{path}:{number}: {layer} may not print"


def folder_of(path: Path) -> str:
    """Platform-specific files count as part of the parent folder, which has their header."""
    return "/".join(part for part in path.parts[:-1] if part not in SYSTEMS)


def cycles(root: Path) -> Iterator[str]:
    """Returns one include cycle for each layer that has any, with an example include for each
    step."""
    layers: defaultdict[str, defaultdict[str, dict[str, str]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    for path in sorted(root.rglob("*.[ch]")):
        own = path.relative_to(root)
        for include in filter(None, map(INCLUDE.match, path.read_text().splitlines())):
            if (other := folder_of(Path(include[1]))) != folder_of(own):
                layers[own.parts[0]][folder_of(own)].setdefault(other, f"{own} -> {include[1]}")
    for folders in layers.values():
        try:
            TopologicalSorter(folders).prepare()
        except CycleError as cycle:
            steps = (folders[above][below] for below, above in pairwise(cycle.args[1]))
            yield "folders include each other in a circle: " + ", ".join(steps)


def main() -> int:
    root = Path(sys.argv[1])
    found = [*violations(root), *cycles(root)]
    for violation in found:
        print(violation, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
