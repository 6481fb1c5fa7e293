"""What a user can see and press in a panel, found as they would find it: by its words."""

import html
import re

import ipywidgets


def visible(widget):
    if widget.layout.display != "none":
        yield widget
        for child in getattr(widget, "children", ()):
            yield from visible(child)


def controls(panel, description):
    return [each for each in visible(panel) if getattr(each, "description", None) == description]


def control(panel, description):
    (found,) = controls(panel, description)
    return found


def of_type(panel, kind):
    return [each for each in visible(panel) if type(each) is kind]


def box(panel, placeholder):
    return next(each for each in of_type(panel, ipywidgets.Text) if each.placeholder.startswith(placeholder))


def markup(panel):
    return "".join(each.value for each in of_type(panel, ipywidgets.HTML))


def text(panel):
    bare = re.sub(r"<style>.*?</style>|<[^>]*>", " ", markup(panel), flags=re.DOTALL)
    return " ".join(html.unescape(bare).split())
