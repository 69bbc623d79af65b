"""The manual's pages and their code blocks."""

from dataclasses import dataclass
from itertools import pairwise

from markdown_it import MarkdownIt

from trustguard.shipped import ROOT

PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}


@dataclass(frozen=True)
class Block:
    page: str
    heading: str
    language: str
    text: str

    @property
    def place(self):
        return self.page, self.heading, self.language


def text_of(page):
    return PAGES[page].read_text(encoding="utf-8")


def blocks_of(page):
    """Fenced and indented blocks, each under the nearest heading above it."""
    heading = ""
    for before, token in pairwise([None, *MarkdownIt().parse(text_of(page))]):
        if before and before.type == "heading_open":
            heading = token.content
        elif token.type in ("fence", "code_block"):
            yield Block(page, heading, token.info, token.content)


BLOCKS = [block for page in PAGES for block in blocks_of(page)]
