"""The frame around every piece of HTML: its style sheet, and the page that holds it in a file.

JupyterLab's export to HTML sanitises by default. It prints as text any tag but a few (div, span, pre, code,
table, tr, td, b, i, em, a and lists), so views are made of those, and read well enough without their style.
"""

from functools import cache
from html import escape
from pathlib import Path

_SIGNS = {"safe": "✓", "hazard": "✗", "unsafe": "✗", "incomplete": "?", "warning": "!", "unchecked": "?"}
_ROOT = "waitlab"


class Html(str):
    """Markup that needs no script and no network, and shows itself at the end of a cell."""

    def _repr_html_(self) -> str:
        return str(self)

    def __repr__(self) -> str:
        return f"<{len(self):,} characters of HTML>"


def unseen(markup: str) -> str:
    """For markup that a sanitiser would print as text. JupyterLab's own style hides these two classes."""
    return f'<div class="lm-Widget lm-mod-hidden">{markup}</div>'


@cache
def _style() -> str:
    return f"<style>{Path(__file__).with_name('style.css').read_text(encoding='utf-8')}</style>"


def fragment(*parts: str) -> Html:
    # The last two classes keep MathJax from typesetting what lies between two register names.
    sheet = unseen(_style())
    body = "".join(parts).replace(sheet, "")
    return Html(f'<div class="{_ROOT} tex2jax_ignore mathjax_ignore">{sheet}{body}</div>')


def page(title: str, body: str, anonymous: bool = False) -> str:
    """A file that opens offline. `body` may be made of fragments: their style sheet is kept once."""
    root = "page" if anonymous else _ROOT
    body = body.replace(unseen(_style()), "").replace(f'<div class="{_ROOT} ', f'<div class="{root} ')
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        '<meta name="color-scheme" content="light dark">\n'
        f"<title>{escape(title)}</title>\n{_style().replace(_ROOT, root)}\n</head>\n"
        f'<body class="{root} wl-page">\n{body}\n</body>\n</html>\n'
    )


def paragraph(*lines: str) -> str:
    """Of markup, each piece on a line of its own."""
    return f'<div class="wl-p">{"".join(f"<div>{line}</div>" for line in lines if line)}</div>'


def note(text: str) -> str:
    return f'<div class="wl-note">{escape(text)}</div>'


def badge(word: str) -> str:
    """A verdict or a mark. Its word and sign carry the meaning, and its colour only repeats it."""
    label = f"{_SIGNS[word]} {word}" if word in _SIGNS else escape(word)
    return f'<span class="wl-badge wl-{escape(word)}">{label}</span>'
