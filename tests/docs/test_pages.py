import re

import pytest

from tests.docs.reader import DOCS, fences
from tests.support import REPOSITORY

PAGES = sorted([*REPOSITORY.glob("README*.md"), *(REPOSITORY / "docs").rglob("*.md")])
TRANSLATED = [page for page in PAGES if page.with_suffix(".zh.md") in PAGES]


def links(page):
    """The path and anchor of each link within the repository."""
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))


def page_name(page):
    return str(page.relative_to(REPOSITORY))


def test_the_readme_and_every_guide_are_in_chinese_too():
    english = [page for page in DOCS.glob("guides/*/*.md") if page.suffixes == [".md"]]
    assert {REPOSITORY / "README.md", *english} <= set(TRANSLATED)


@pytest.mark.parametrize("page", TRANSLATED, ids=page_name)
def test_a_chinese_page_has_the_same_commands_and_output(page):
    def without_comments(page):
        return [(info, re.sub(" +# .*", "", text)) for info, text in fences(page)]

    assert without_comments(page.with_suffix(".zh.md")) == without_comments(page)


@pytest.mark.parametrize("page", TRANSLATED, ids=page_name)
def test_a_chinese_page_links_to_chinese_pages_where_there_are_any(page):
    chinese = page.with_suffix(".zh.md")
    linked = {(chinese.parent / path).resolve() for path, _ in links(chinese)}
    assert linked.intersection(TRANSLATED) == {page}


@pytest.mark.parametrize("name", ["README.md", "README.zh.md"])
def test_the_readme_lists_every_page(name):
    listed = {path.replace(".zh", "") for path, _ in links(REPOSITORY / name)}
    pages = {page_name(page) for page in PAGES if page.suffixes == [".md"]}
    assert pages - listed <= {"README.md"}


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    for path, anchor in links(page):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
