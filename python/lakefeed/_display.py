"""A table as a notebook shows it."""

from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

_MAX_CELL = 80


def _row(tag: str, cells: Iterable[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{cell}</{tag}>" for cell in cells) + "</tr>"


def _cell(value: object) -> str:
    if value is None:
        return "<i>NULL</i>"
    text = str(value)
    return escape(text if len(text) <= _MAX_CELL else text[:_MAX_CELL] + "…")


def as_html(info: Mapping[str, Any], first_rows: Iterable[Mapping[str, object]]) -> str:
    caption = (
        f"<b>{escape(info['location'])}</b>, version {info['version']}: "
        f"{info['rows']:,} rows in {info['files']:,} files"
    )
    heads = (f"{escape(c['name'])}<br><small>{escape(c['type'])}</small>" for c in info["columns"])
    body = "".join(_row("td", map(_cell, row.values())) for row in first_rows)
    return f"<p>{caption}</p><table><thead>{_row('th', heads)}</thead><tbody>{body}</tbody></table>"
