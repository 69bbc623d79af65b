"""Short tables whose cells can be links. A data frame's cells cannot be copied, or opened in a new tab."""

from collections.abc import Collection, Mapping, Sequence
from html import escape

import streamlit as st

from trustguard.data.masking import masked_text


class Html(str):
    """Markup that is escaped and masked already. Any other cell is a user's text."""


def markup(cell: str) -> str:
    return cell if isinstance(cell, Html) else escape(masked_text(cell))


def show_table(
    rows: Sequence[Mapping[str, str]], *, figures: Collection[str] = (), classes: Sequence[str] = ()
) -> None:
    """A column that is blank in every row is left out. `classes` has a style for each row."""
    names = [
        name for name in dict.fromkeys(n for row in rows for n in row) if any(row.get(name) for row in rows)
    ]

    def line(tag: str, cells: Mapping[str, str], style: str = "") -> str:
        aligned = ((' class="tg-figure"' if name in figures else "", cells.get(name, "")) for name in names)
        inner = (f"<{tag}{align}><bdi>{markup(cell)}</bdi></{tag}>" for align, cell in aligned)
        return f'<tr class="{style}">{"".join(inner)}</tr>'

    body = "".join(line("td", row, classes[place] if classes else "") for place, row in enumerate(rows))
    head = line("th", {name: name for name in names})
    st.html(f'<div class="tg-table"><table><thead>{head}</thead><tbody>{body}</tbody></table></div>')


def show_facts(facts: Sequence[tuple[str, str]]) -> None:
    """Labels with their values, in as many columns as fit."""
    items = (
        f"<div><dt>{markup(label)}</dt><dd><bdi>{markup(value)}</bdi></dd></div>" for label, value in facts
    )
    st.html(f'<dl class="tg-facts">{"".join(items)}</dl>')
