"""scripts/build-portable takes minutes and root, so only what it copies is checked."""

import re

from conftest import ROOT


def test_it_copies_every_folder_that_the_build_reads():
    script = (ROOT / "scripts/build-portable").read_text()
    copied = re.search(r"^cp -a (.*)$", script, re.MULTILINE)[1].split()
    read = re.findall(r"\$\{PROJECT_SOURCE_DIR\}/(\w+)", (ROOT / "CMakeLists.txt").read_text())
    assert "workloads" in read and set(read) <= set(copied)
