import re
import shlex
from pathlib import Path

import pytest
import typer.main

from modstream.cli import build_app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def prose(page):
    return FENCED.sub("", page.read_text())


def links(page):
    """Those within the project, each as its file and anchor."""
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def commands(page):
    """The words after each `modstream` that starts a line of a shell block or a piece of code in the text."""
    blocks = [code.replace("\\\n", "") for kind, code in FENCED.findall(page.read_text()) if kind == "sh"]
    for line in "".join(blocks).splitlines() + re.findall(r"`(modstream [^`]+)`", prose(page)):
        if found := re.match(r"\s*(?:\.venv/bin/)?modstream (\w[^|#]*)", line):
            yield shlex.split(found[1])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    broken = [(file, at) for file, at in links(page) if not file.exists() or (at and at not in anchors(file))]
    assert broken == []


def test_the_readme_names_every_page():
    assert set(PAGES[1:]) <= {file for file, _ in links(PAGES[0])}


def test_each_command_has_the_flags_that_it_is_shown_with():
    shown = [words for page in PAGES for words in commands(page)]
    assert len(shown) > 50
    for words in shown:
        command = typer.main.get_command(build_app(words[0])).commands[words[0]]
        if hasattr(command, "commands") and words[1:]:
            command = command.commands[words[1]]
        flags = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= flags | {"--help"}, words
