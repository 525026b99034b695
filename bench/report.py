#!/usr/bin/env python3
"""How large a folder's report is, and how soon headless Chromium has drawn it.

Usage: bench/report.py build/shakedown [DIR] [--nodes 4096] [--picture FILE]

DIR is only read; it may also be a finished report.html. Without it, the demo makes a folder of
--nodes under TMPDIR. Needs chromium.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

from harness import ROOT, conclude, measure

sys.path.append(str(ROOT / "tests"))
from browser import PROGRAM, Browser  # noqa: E402

REPEATS = 5
MOST_BYTES, MOST_SECONDS = 10e6, 3
NEXT_FRAME = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def seconds_to_open(browser: Browser, page: Path) -> float:
    """From the request to the first frame after the page and its script have loaded."""
    start = time.monotonic()
    browser.open(page)
    browser.value(NEXT_FRAME)
    return time.monotonic() - start


def make_folder(executable: Path, nodes: int, folder: Path) -> Path:
    demo: list[str | Path] = [executable, "demo", f"--nodes={nodes}", "--stages=1,2,3,4,5"]
    cost = measure([*demo, "--out", folder], folder.parent)
    size = sum(path.stat().st_size for path in folder.rglob("*"))
    print(
        f"demo of {nodes} nodes: {cost.cpu_seconds:.0f} s of CPU, {cost.mib:.0f} MiB, "
        f"a folder of {size / 1e6:.0f} MB"
    )
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("executable", type=Path)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--nodes", type=int, default=4096)
    parser.add_argument("--picture", type=Path, help="save the first screen as a PNG")
    args = parser.parse_args()
    if not PROGRAM:
        raise SystemExit("chromium is missing: scripts/install-deps test installs it")
    with tempfile.TemporaryDirectory() as scratch:
        executable = args.executable.resolve()
        page = (args.folder or make_folder(executable, args.nodes, Path(scratch, "demo"))).resolve()
        if page.is_dir():
            folder, page = page, Path(scratch, "report.html")
            cost = measure([executable, "report", folder, "--out", page], page.parent)
            print(f"judged and written in {cost.seconds:.1f} s, with {cost.mib:.0f} MiB")
        size, browser = page.stat().st_size, Browser(Path(scratch, "profile"))
        try:
            times = [seconds_to_open(browser, page) for _ in range(REPEATS)]
            elements = browser.value("document.querySelectorAll('*').length")
            if args.picture:
                args.picture.write_bytes(browser.picture())
        finally:
            browser.close()
    median = statistics.median(times)
    print(f"{size / 1e6:.2f} MB, {elements} elements")
    print(f"opens in {median:.2f} s (median of {REPEATS}; the slowest {max(times):.2f} s)")
    conclude(
        {
            f"under {MOST_BYTES / 1e6:g} MB": size < MOST_BYTES,
            f"opens in under {MOST_SECONDS} s": median < MOST_SECONDS,
        }
    )


if __name__ == "__main__":
    main()
