"""The text that a reader of an HTML message sees. Spam pads itself with words that no one sees."""

import re
from collections import defaultdict
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from tallybayes.base.limits import MAX_HTML_TAGS

# From the section on rendering in the HTML Standard. Any other element, known or not, lies within a line.
_UNSHOWN = re.compile("datalist|head|noembed|noframes|rp|script|style|template|title")
_APART = re.compile(
    "address|article|aside|blockquote|[bh]r|button|caption|center|d[dlt]|details|dialog|dir|div|fieldset|figcaption|"
    "figure|footer|form|h[1-6]|header|hgroup|img|legend|li|listing|main|menu|nav|[ou]l|option|p|plaintext|pre|search|"
    "section|select|summary|table|t[dhr]|textarea|xmp"
)
_DECLARATION = re.compile(r"([a-z-]{1,40})\s*:\s*([^;!]*)")
_TELLING = re.compile("display|visibility|opacity|font|color|background|overflow|position")
_ZERO = re.compile(r"[0.]+[a-z%]*")
_TINY = re.compile(r"[0.]+[a-z%]*|(?:1|0?\.[0-9]+)p[xt]")
_FAR_OUT = re.compile(r"-[0-9]{3,}[a-z]+")
_RELATIVE = re.compile(r"[0-9.]+(?:em|ex|ch|%)|inherit|smaller|larger")
_WHITE = re.compile(r"white|#?f{3}(?:fff)?|rgb\(255, ?255, ?255\)")
_OLDER_ATTRIBUTES = ["color", "bgcolor", "background"]
_MOST_RULES = 200


class _InheritedStyle(NamedTuple):
    """The style that an element passes on to those within it, which may override it."""

    is_invisible: bool = False
    is_tiny: bool = False
    is_clear: bool = False
    is_white: bool = False
    is_on_white: bool = True

    @property
    def shows_text(self) -> bool:
        return not (self.is_invisible or self.is_tiny or self.is_clear or (self.is_white and self.is_on_white))

    def apply(self, style: dict[str, str]) -> _InheritedStyle:
        """Return the style that results when an element's own properties override this one."""
        inherited = self
        if visibility := style.get("visibility"):
            inherited = inherited._replace(is_invisible=visibility in ("hidden", "collapse"))
        if (size := style.get("font-size") or style.get("font")) and not _RELATIVE.fullmatch(size):
            inherited = inherited._replace(is_tiny=bool(_TINY.fullmatch(size)))
        if colour := style.get("color"):
            inherited = inherited._replace(is_white=bool(_WHITE.fullmatch(colour)), is_clear=colour == "transparent")
        if grounds := [value for name, value in style.items() if name.startswith(("background", "bgcolor"))]:
            inherited = inherited._replace(is_on_white=all(map(_WHITE.fullmatch, grounds)))
        return inherited


def visible_text(html: str) -> str:
    """Return the words that a page of HTML shows, with single spaces between them."""
    if cut := next(islice(re.finditer("<", html), MAX_HTML_TAGS, None), None):  # deep nesting takes quadratic time
        html = html[: cut.start()]
    page = LexborHTMLParser(html)
    from_sheets, texts = _sheet_styles(page), []
    # A stack for a depth-first walk, on which None marks the end of a block.
    waiting: list[tuple[LexborNode | None, _InheritedStyle]] = [(page.root, _InheritedStyle())]
    while waiting:
        node, inherited = waiting.pop()
        if node is None:
            texts.append(" ")
        elif node.is_text_node:
            text = node.text_content or ""
            texts.append(text if inherited.shows_text else " " if text.isspace() else "")
        elif node.is_element_node and not _UNSHOWN.fullmatch(node.tag or ""):
            style = _style(node, from_sheets.get(node.mem_id, ""))
            if _is_hidden(style):
                continue
            if _APART.fullmatch(node.tag or ""):
                texts.append(" ")
                waiting.append((None, inherited))
            inherited = inherited.apply(style) if style else inherited
            waiting += [(child, inherited) for child in reversed(list(node.iter(include_text=True)))]
    return " ".join("".join(texts).split())


def _is_hidden(style: dict[str, str]) -> bool:
    """Say whether an element is gone with all that it holds: not laid out, see-through, clipped or off the page."""
    is_flat = any(_ZERO.fullmatch(style.get(name, "")) for name in ("height", "max-height", "width", "max-width"))
    is_far = any(_FAR_OUT.fullmatch(style.get(name, "")) for name in ("left", "top"))
    return (
        style.get("display") == "none"
        or bool(_ZERO.fullmatch(style.get("opacity", "")))
        or (is_flat and style.get("overflow") == "hidden")
        or (is_far and style.get("position") in ("absolute", "fixed", "relative"))
    )


def _style(node: LexborNode, from_sheets: str) -> dict[str, str]:
    """Gather an element's properties. Its own style overrides the sheets, and those its older attributes."""
    given = node.attributes
    style = {name: (given[name] or "").strip().lower() for name in _OLDER_ATTRIBUTES if name in given}
    if node.tag == "font" and "size" in given:
        style["font-size"] = "medium"
    if "hidden" in given:
        style["display"] = "none"
    declarations = _DECLARATION.findall(f"{from_sheets};{given.get('style') or ''}".lower())
    return style | {name: value.strip() for name, value in declarations}


def _sheet_styles(page: LexborHTMLParser) -> dict[int, str]:
    """Give the declarations that style sheets make for each element, but not those for some screens only."""
    rules, styles = [], defaultdict[int, str](str)
    for sheet in page.css("style"):
        depth, selector, last = 0, "", ""
        for piece in re.split(r"([{}])", re.sub(r"(?s)/\*.*?(?:\*/|\Z)|<!--|-->", "", sheet.text())):
            if piece == "{" and not depth:
                selector = last.rpartition(";")[2].strip()
            if piece == "}" and depth == 1 and not selector.startswith("@") and _TELLING.search(last.lower()):
                rules.append((selector, last))
            depth, last = max(depth + (piece == "{") - (piece == "}"), 0), piece
    for selector, declarations in rules[:_MOST_RULES]:
        with suppress(SelectolaxError):
            for node in page.css(selector):
                styles[node.mem_id] += f";{declarations[:1000]}"
    return styles
