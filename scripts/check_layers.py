"""Check that includes point downward only, and that only the commands exit."""

import re
import sys
from pathlib import Path

# From the bottom up. Folders of one layer never include one another.
LAYERS = [
    ["base"],
    ["evidence"],
    ["contract"],
    ["analysis"],
    ["tools"],
    ["judge"],
    ["stages", "launch", "sim", "agent", "probes"],
    ["runner"],
    ["report"],
    ["seal"],
    ["export", "fingerprint"],
    ["canary"],
    ["cli"],
]
LEVEL = {folder: level for level, folders in enumerate(LAYERS) for folder in folders}


def problems(source: Path, path: Path) -> list[str]:
    own = path.relative_to(source).parts[0]
    if own not in LEVEL:
        return [f"{path}: src/{own} is in no layer"]
    text = path.read_text()
    found = [
        f"{path}: {own} may not include {other}"
        for other in re.findall(r'^#include "(\w+)/', text, re.MULTILINE)
        if other != own and LEVEL.get(other, len(LAYERS)) >= LEVEL[own]
    ]
    if own != "cli" and re.search(r"\bexit\(", text):
        found.append(f"{path}: only src/cli may exit")
    return found


def main() -> int:
    source = Path(__file__).resolve().parent.parent / "src"
    found = [line for path in sorted(source.rglob("*.[ch]")) for line in problems(source, path)]
    for line in found:
        print(line, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
