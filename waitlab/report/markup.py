"""The frame around every piece of HTML: its style sheet, and the page that holds it in a file."""

from functools import cache
from html import escape
from pathlib import Path

_SIGNS = {"safe": "✓", "hazard": "✗", "unsafe": "✗", "incomplete": "?", "warning": "!", "unchecked": "?"}


class Html(str):
    """Markup that needs no script and no network, and shows itself at the end of a cell."""

    def _repr_html_(self) -> str:
        return str(self)

    def __repr__(self) -> str:
        return f"<{len(self):,} characters of HTML>"


@cache
def _style() -> str:
    return f"<style>{Path(__file__).with_name('style.css').read_text(encoding='utf-8')}</style>"


def fragment(*parts: str) -> Html:
    # The last two classes keep MathJax from typesetting what lies between two register names.
    body = "".join(parts).replace(_style(), "")
    return Html(f'<div class="waitlab tex2jax_ignore mathjax_ignore">{_style()}{body}</div>')


def page(title: str, body: str) -> str:
    """A file that opens offline. `body` may be made of fragments: their style sheet is kept once."""
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        '<meta name="color-scheme" content="light dark">\n'
        f"<title>{escape(title)}</title>\n{_style()}\n</head>\n"
        f'<body class="waitlab wl-page">\n{body.replace(_style(), "")}\n</body>\n</html>\n'
    )


def badge(word: str) -> str:
    """A verdict or a mark. Its word and sign carry the meaning, and its colour only repeats it."""
    label = f"{_SIGNS[word]} {word}" if word in _SIGNS else escape(word)
    return f'<span class="wl-badge wl-{escape(word)}">{label}</span>'
