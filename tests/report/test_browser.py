"""report.html in headless Chromium, as its readers use it."""

import csv
import io
import re
from itertools import permutations
from urllib.parse import unquote, urlparse

import pytest

from browser import PROGRAM, Browser
from conftest import Shakedown
from logs import nccl_log

pytestmark = pytest.mark.skipif(not PROGRAM, reason="chromium is not installed")

HOST = "n\"'><b/id=planted>&amp;"
NOTE = "</script></title></pre><img id=planted src=x.png><script>planted=1</script><!--"
CONTRACT = """\
version: 1
name: "</title><b id=planted>"
gates:
  - {id: read, metric: storage.read, min: 10 GB/s}
  - {id: rails, metric: rdma.bandwidth, min: 380 Gb/s}
  - {id: ring, metric: collective.busbw, where: {op: all_reduce}, min: 440 GB/s}
"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    started = Browser(tmp_path_factory.mktemp("profile"))
    yield started
    started.close()


def follows_a_failure_to_its_raw_line(browser, page):
    browser.click("#fix .card.fail a[href^='#raw-']")
    file, line = browser.each("dialog h4")[0].rsplit(":", 1)
    assert browser.each("dialog mark", "e.dataset.l") == [line]
    cited = (page.parent / file).read_text().split("\n")[int(line) - 1]
    assert browser.each("dialog mark") == [cited]
    assert browser.each("dialog a[href^='./']", "e.href") == [(page.parent / file).as_uri()]
    browser.click("dialog a[href='#_']")
    assert not browser.each("dialog")


def leads_on_from_all_that_is_red(browser):
    browser.click("td.fail a[href$='-failures']")
    assert browser.each("details[open] tr:target")
    for kind in (".drawing a:has(.fail)", "td.fail a[href^='#raw-']"):
        browser.click(kind)
        assert len(browser.each("dialog mark")) == 1, kind
        browser.click("dialog a[href='#_']")
    browser.click(".tiles a.fail")
    assert browser.each("dialog mark, :target")
    browser.value("document.querySelector('dialog').close()")
    assert not browser.each(".drawing g.fail, .tiles .fail", "e.closest('a[href]')").count(None)
    ids = browser.value("[...document.querySelectorAll('[id]')].map(e => e.id)")
    links = browser.value("[...document.querySelectorAll('a[href]')].map(e => e.hash ?? '')")
    assert len(ids) == len(set(ids))
    assert {link[1:] for link in links} <= {*ids, "", "_", "top"}


def filters_by_node(browser):
    cards, rows = browser.each("#fix .card h4"), browser.each("tbody tr")
    faulty = re.search(r"sim\d+", cards[0])[0]
    browser.click("#filter")
    browser.call("Input.insertText", text=faulty)
    assert browser.each("#fix .card h4")[0] == cards[0]
    assert browser.each(".tiles a:not(.out)", "e.lastChild.data") == [faulty]
    browser.click("#filtered button")
    browser.click("#filter")
    healthy = browser.each(".tiles a.pass", "e.lastChild.data")[0]
    browser.call("Input.insertText", text=healthy)
    assert cards[0] not in browser.each("#fix .card h4")
    assert len(browser.each("tbody tr")) < len(rows)
    assert re.match(rf"Showing {healthy}: [1-9].* hidden", browser.each("#filtered")[0])
    assert browser.each("#fix .hides")
    browser.click("#filtered button")
    assert (browser.each("#fix .card h4"), browser.each("tbody tr")) == (cards, rows)
    assert not browser.each("#filtered, .hides")


def gives_tooltips_to_the_keyboard(browser):
    browser.value("document.querySelector('#paths .drawing').focus()")
    browser.press("ArrowRight")
    assert re.match(r"sim\d+ to sim\d+: [\d.]+ G[bB]/s", browser.each("#tip")[0])
    browser.press("Escape")
    assert not browser.each("#tip")


def fits_a_phone(browser):
    browser.value("document.querySelectorAll('details').forEach(e => e.open = true)")
    browser.resize(380)
    assert browser.value("document.documentElement.scrollWidth") == 380


def is_dark_on_request_but_never_on_paper(browser):
    paper = "getComputedStyle(document.documentElement).backgroundColor"
    white = "rgb(255, 255, 255)"
    assert browser.value(paper) == white
    browser.click("#theme")
    assert browser.value(paper) != white
    browser.call("Emulation.setEmulatedMedia", media="print")
    assert browser.value(paper) == white
    assert not browser.each("button, input")
    assert browser.each("#simulation")
    assert browser.each("#cited-lines mark")


def needs_no_script(browser, page):
    browser.open(page, scripts=False)
    assert not browser.each("button, input, mark")
    browser.click("#fix .card.fail a[href^='#raw-']")
    assert len(browser.each(".raw:target mark")) == 1
    browser.click(".raw:target a[href='#_']")
    assert not browser.each("mark")


def keeps_markup_as_text(browser, sd):
    table = io.StringIO()
    nodes = [HOST, *(f"n{i}" for i in range(2, 19))]  # enough for a heat map in bulk
    rows = [("metric", "value", "unit", "node", "peer", "rail")]
    rows += [("storage.read", 5, "GB/s", HOST, "", "")]
    rows += [("rdma.bandwidth", 390, "Gb/s", *ends, 0) for ends in permutations(nodes, 2)]
    csv.writer(table, lineterminator="\n").writerows(rows)
    log = nccl_log(300, hosts=(HOST, "n2")).encode()
    log = log.replace(b"#\n#  ", b"# " + NOTE.encode() + b"\x07\xff\xe2\x80\xae\n#  ")
    files = sd.write("m.csv", table.getvalue()), sd.write("a #?%<b>.log", log)
    sd("import", "e", "--contract", sd.write("c.yaml", CONTRACT), *files, status=0)
    sd("note", "e", NOTE, status=0)
    sd("report", "e", status=0)
    page = sd.folder / "e" / "report.html"
    assert "\u202e" not in page.read_text(encoding="utf-8")
    browser.open(page)
    browser.value("document.querySelector('.drawing:has(metadata)').focus()")
    browser.press("ArrowRight")
    tips = browser.each(".drawing [aria-label], .drawing title", "e.ariaLabel ?? e.textContent")
    assert any(tip.startswith(f"{HOST} to n18: 390 Gb/s") for tip in tips)
    browser.click(".spot")
    assert browser.each("#tip") == browser.each(".spot", "e.ariaLabel")[:1]
    assert browser.value("typeof planted") == "undefined"
    assert browser.value("document.title").endswith("</title><b id=planted>")
    assert HOST in browser.value("[...document.querySelectorAll('option')].map(e => e.value)")
    browser.click("td.fail a[href$='-failures']")
    assert any(HOST in text for text in browser.each("td"))
    assert NOTE in browser.each("td")
    raw = browser.value("document.querySelector('#cited-lines').textContent")
    assert NOTE + r"\x07" in raw
    links = browser.value("[...document.querySelectorAll('.ways a + a')].map(e => e.href)")
    assert links and all((sd.folder / unquote(urlparse(link).path)).is_file() for link in links)
    assert not browser.each("#simulation")
    assert "imported" in browser.each(".origin")
    fits_a_phone(browser)
    assert (browser.requests(), browser.complaints()) == ([page.as_uri()], [])


def test_the_page(browser, tmp_path):
    """One test, since each worker of a parallel run would start a browser and a demo."""
    sd, page = Shakedown(tmp_path), tmp_path / "demo" / "report.html"
    sd("demo", "--nodes", 4, "--soak=2h", "--fault", "weak-nvswitch", "--out", "demo", status=1)
    browser.open(page)
    assert browser.each("h1", "e.lastChild.data") == ["Reject"]
    follows_a_failure_to_its_raw_line(browser, page)
    filters_by_node(browser)
    gives_tooltips_to_the_keyboard(browser)
    leads_on_from_all_that_is_red(browser)
    fits_a_phone(browser)
    is_dark_on_request_but_never_on_paper(browser)
    assert (browser.requests(), browser.complaints()) == ([page.as_uri()], [])
    needs_no_script(browser, page)
    keeps_markup_as_text(browser, sd)
