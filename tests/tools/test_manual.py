"""The manual's links lead somewhere, and so do the sources' mentions of its pages."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SOURCE_FOLDERS = ("bench", "docker", "include", "sql", "src", "tests", "tools")
# A page in the repository, or where the package installs it.
MENTION = re.compile(r"\b(?:docs|share/doc/walpost)/([\w/-]+\.(?:md|svg))")


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    """The anchors that GitHub makes of a page's headings."""
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each relative link of a page: as it is written, its file, and its anchor."""
    for link in re.findall(r"\]\(([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        if "://" not in link:
            yield link, (page.parent / path if path else page).resolve(), anchor


def broken_links(page):
    return [
        link
        for link, file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]


def missing_pages(source):
    mentioned = MENTION.findall(source.read_text(encoding="utf-8", errors="replace"))
    return [page for page in mentioned if not (ROOT / "docs" / page).exists()]


def test_every_link_and_anchor_resolves():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
    assert [(page.name, link) for page in pages for link in broken_links(page)] == []


def test_the_readme_lists_every_page():
    listed = {file for _, file, _ in links(ROOT / "README.md")}
    assert {page.resolve() for page in ROOT.glob("docs/**/*.md")} - listed == set()


def test_every_page_that_the_sources_name_exists():
    sources = [
        file
        for folder in SOURCE_FOLDERS
        for file in (ROOT / folder).rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    ]
    assert [(file.name, page) for file in sources for page in missing_pages(file)] == []


@pytest.mark.parametrize("link", ["gone.md", "#gone", "other.md#gone", "other.md#a-comment"])
def test_a_planted_link_is_caught(tmp_path, link):
    (tmp_path / "other.md").write_text("# The `first` step, again\n```sh\n# a comment\n```\n")
    page = tmp_path / "page.md"
    page.write_text(f"# Top\n[a](#top) [b](other.md#the-first-step-again) [c]({link})\n")
    assert broken_links(page) == [link]


@pytest.mark.parametrize("folder", ["docs", "/usr/share/doc/walpost"])
def test_a_planted_mention_is_caught(tmp_path, folder):
    source = tmp_path / "source.cc"
    source.write_text(f"// See {folder}/operating/runbook.md and {folder}/gone.md.\n")
    assert missing_pages(source) == ["gone.md"]
