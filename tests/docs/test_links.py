"""Links in the manual, and mentions of its pages in the source, lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
SOURCE_FOLDERS = ("benchmarks", "collectors", "dashboard", "deploy", "sizing", "tests")
SOURCE_SUFFIXES = {".py", ".html", ".jinja", ".js", ".tpl", ".txt", ".yaml", ".yml"}


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    """As GitHub names headings: a repeated one gets a number."""
    names = [
        re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        for heading in re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    ]
    return {*names, *(f"{name}-{number}" for name in names for number in range(1, names.count(name)))}


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("file", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(file):
    links = re.findall(r"\]\((?!https?://)([^)]+)\)", prose(file))
    assert [link for link in links if not leads_somewhere(link, file)] == []


def test_the_source_mentions_only_pages_that_exist():
    files = [path for folder in SOURCE_FOLDERS for path in (ROOT / folder).rglob("*") if path.suffix in SOURCE_SUFFIXES]
    mentions = [
        (str(path.relative_to(ROOT)), link)
        for path in [*files, *PAGES]
        if "node_modules" not in path.parts
        for link in re.findall(r"(?<![\w/])docs/[\w-]+\.md(?:#[\w-]+)?", path.read_text())
    ]
    assert mentions
    assert [(name, link) for name, link in mentions if not leads_somewhere(link, ROOT / "README.md")] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"](docs/{page.name}" not in readme] == []


def test_the_recipes_name_only_files_that_exist():
    folders = "|".join(SOURCE_FOLDERS)
    paths = re.findall(rf"`((?:{folders})/[\w./-]+)`", prose(ROOT / "CONTRIBUTING.md"))
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []
