"""Reads a guide's files and commands from its Markdown, and carries them out in order.

A file is a `yaml` block after a paragraph that ends "Write `NAME`:". In a `console` block, a line
after "$ " is a command, which must exit 0, or as its comment "# exits N" says. The lines below it
must begin its standard output. "..." stands for any text within a line, or alone for any lines.
"""

import re
from dataclasses import dataclass

from conftest import ROOT

BLOCK = re.compile(r"(?:Write `([^`]+)`:\n\n)?```(\w*)\n(.*?)```", re.DOTALL)


@dataclass
class File:
    name: str
    text: str


@dataclass
class Command:
    line: str
    status: int
    shown: list


def steps_of(text):
    for name, language, body in BLOCK.findall(text):
        if name:
            yield File(name, body)
            continue
        assert language == "console" and body.startswith("$ "), f"no test would run:\n{body}"
        for part in re.split(r"^\$ ", body, flags=re.MULTILINE)[1:]:
            line, *shown = part.splitlines()
            status = re.search(r"# exits (\d)$", line)
            yield Command(line, int(status[1]) if status else 0, shown)


def guide(name):
    return (ROOT / "docs" / f"guide-{name}.md").read_text()


def replaced(text, changes):
    for old, new in changes.items():
        assert old in text, f"the guide no longer has {old!r}"
        text = text.replace(old, new)
    return text


def shows(shown, output):
    """Whether the output has the lines that a guide shows of it."""
    pattern = "".join(
        r"(?:.*\n)*?" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + r"\n"
        for line in shown
    )
    return re.match(pattern, output) is not None


def walk(text, folder, shell, before=lambda line: None):
    """`shell` runs a line in the folder. `before` lets the world change ahead of a command."""
    steps = list(steps_of(text))
    assert steps
    for step in steps:
        if isinstance(step, File):
            (folder / step.name).write_text(step.text)
            continue
        before(step.line)
        result = shell(step.line)
        said = f"$ {step.line}\n{result.stderr}{result.stdout}"
        assert result.returncode == step.status, said
        assert shows(step.shown, result.stdout), said
