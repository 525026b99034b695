"""The manual's links lead somewhere, and its index has every page."""

import re

from conftest import ROOT

INDEX = ROOT / "docs/README.md"
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them; a repeated heading gets -1, -2 and so on."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    names = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
    return {*names, *(f"{name}-{n}" for name in names for n in range(1, names.count(name)))}


def links(page):
    """The file and the anchor of each relative link."""
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    for inline, defined in re.findall(r"\]\(([^)\s]+)\)|^\[[^]]+\]: (\S+)", text, re.MULTILINE):
        path, _, anchor = (inline or defined).partition("#")
        if not re.match(r"[a-z]+:", path):
            yield (page.parent / path).resolve() if path else page.resolve(), anchor


def test_every_link_and_anchor_resolves():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_index_has_every_page():
    listed = {target for target, _ in links(INDEX)} | {INDEX.resolve()}
    assert [p.name for p in (ROOT / "docs").rglob("*.md") if p.resolve() not in listed] == []
