"""Writing into a page's text what its tags and styles show: what is raised, struck, hidden or filled in."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

from lxml import etree  # type: ignore[import-untyped]

from ray_agents.documents.document import clean
from ray_agents.documents.formats.equations import mathml
from ray_agents.documents.notation import checkbox, in_font, lowered, raised, struck

_UNSEEN = (
    "head",
    "script",
    "style",
    "template",
    "svg",
    "iframe",
    "object",
    "button",
    "datalist",
    "rp",
    "noscript",
)
_BY_TAG = {"sup": raised, "sub": lowered, "s": struck, "del": struck, "strike": struck}
_PROPERTY = re.compile(
    r"(?<![\w-])(display|visibility|opacity|font-size|font-family|font-variant-position|vertical-align"
    r"|text-decoration|position|top|bottom|left|text-indent|mso-hide|list-style)(?:-line|-type)?\s*:\s*([^;!]+)"
)
_SELECTOR = re.compile(r"\s*([a-z][a-z\d]*)?([.#][\w-]+)?\s*", re.IGNORECASE)
_ZERO = re.compile(r"0(?:\.0*)?(?:[a-z]+|%)?")
_LIST_STYLES = {"lower-alpha": "a", "upper-alpha": "A", "lower-latin": "a", "upper-latin": "A"}
_LIST_STYLES |= {"lower-roman": "i", "upper-roman": "I", "decimal": "1", "none": "none"}

Style = dict[str, str]


def apply_appearance(tree: Any, css: str = "") -> None:
    sheet = _style_sheet("\n".join([css, *(style.text or "" for style in tree.iter("style"))]))
    _write_equations(tree)
    _write_form_values(tree)
    for wrapper in [tag for tag in tree.iter("noscript") if tag.find(".//p") is not None]:
        wrapper.tag = "div"  # the page as it is without scripts, which is how we see it
    etree.strip_elements(tree, *_UNSEEN, with_tail=False)
    styled = (
        "//*[@style or @hidden or @face or self::sup or self::sub or self::s or self::del or self::strike]"
    )
    size = 0
    for element in reversed(list(tree.iter("*")) if sheet else tree.xpath(styled)):  # the innermost first
        style = _style(element, sheet)
        if _is_hidden(style) or element.get("hidden") not in (None, "until-found"):
            size = size or len(tree.text_content())
            # A script shows what holds most of a long page.
            if element.tag not in ("html", "body") and len(element.text_content()) < max(size / 2, 2000):
                element.drop_tree()
            continue
        font = (element.get("face") or style.get("font-family") or "").partition(",")[0]
        if font and in_font("m", font) != "m":
            _rewrite(element, partial(in_font, font=font))
        if (mark := _mark(element.tag, style)) and len(element) and mark is struck:
            _rewrite(element, struck)
        elif mark and len(text := element.text_content()) < (10_000 if mark is struck else 60):
            _replace(element, mark(text), element.tag if mark is struck else "span")
        if element.tag in ("ol", "ul") and (kind := _LIST_STYLES.get(style.get("list-style", ""))):
            element.set("type", kind)
        if style.get("display") in ("block", "flex") and element.tag == "span":
            element.tail = f" {element.tail or ''}"


def _style_sheet(css: str) -> dict[str, Style]:
    """The rules with the simplest selectors. What other rules may show again does not count as hidden."""
    sheet: dict[str, Style] = defaultdict(dict)
    shown: set[str] = set()
    depth, selectors = 0, ""
    for text, brace in re.findall(
        r"([^{}]*+)([{}]|$)", re.sub(r"/\*.*?(?:\*/|$)|<!--|-->", "", css, flags=re.DOTALL)
    ):
        if brace == "{":
            depth, selectors = depth + 1, text.rpartition(";")[2]
            continue
        style = _declarations(text)
        for selector in selectors.split(",") if style else ():
            if depth == 1 and (simple := _SELECTOR.fullmatch(selector)):
                sheet[(simple[1] or "").lower() + (simple[2] or "")] |= style
            elif not _is_hidden(style) and style.keys() & {"display", "visibility", "opacity", "font-size"}:
                shown.update(re.findall(r"[.#][\w-]+", selector))
        depth = max(0, depth - 1)
    return {
        selector: style
        for selector, style in sheet.items()
        if (_is_hidden(style) and selector.lstrip("abcdefghijklmnopqrstuvwxyz123456") not in shown)
        or (
            not _is_hidden(style)
            and (
                _mark("span", style) or "list-style" in style or "symbol" in style.get("font-family", "")[:8]
            )
        )
    }


def _declarations(text: str) -> Style:
    return {name: value.strip() for name, value in _PROPERTY.findall(text.lower())}


def _style(element: Any, sheet: dict[str, Style]) -> Style:
    style: Style = {}
    if sheet:
        names = ["", *(f".{name}" for name in element.get("class", "").split()), f"#{element.get('id')}"]
        for name in names:
            style |= sheet.get(name, {}) | sheet.get(element.tag + name, {})
    return style | _declarations(inline) if (inline := element.get("style")) else style


def _is_hidden(style: Style) -> bool:
    if not style:
        return False
    off_screen = any(re.match(r"-\d{4}", style.get(side, "")) for side in ("left", "top", "text-indent"))
    return (
        style.get("display") == "none"
        or style.get("visibility") in ("hidden", "collapse")
        or style.get("mso-hide") == "all"
        or off_screen
        or any(_ZERO.fullmatch(style.get(name, "")) for name in ("opacity", "font-size"))
    )


def _mark(tag: str, style: Style) -> Callable[[str], str] | None:
    if tag in _BY_TAG or not style:
        return _BY_TAG.get(tag)
    if "line-through" in style.get("text-decoration", ""):
        return struck
    if tag not in ("span", "font", "a", "small", "i", "em", "b"):
        return None
    shift = style.get("vertical-align") or style.get("font-variant-position") or ""
    if "font-size" in style and not shift.startswith("su"):  # small type that is moved by a distance
        if style.get("position") == "relative":
            shift = style.get("bottom") or f"-{style.get('top', '0')}".removeprefix("--")
        if re.match(r"-?[\d.]*[1-9]", shift) or shift in ("top", "text-top"):
            shift = "sub" if shift[0] == "-" else "super"
    return {"super": raised, "sub": lowered}.get(shift)


def _write_equations(tree: Any) -> None:
    for script in tree.xpath("//script[starts-with(@type, 'math/tex')]"):
        _replace(script, f"${script.text}$")
    for math in list(tree.iter("math", "m:math", "mml:math")):
        # KaTeX, MathJax and Wikipedia hide the MathML beside a picture of it.
        wrappers = math.xpath(
            "ancestor::*[@class='katex' or contains(@class, 'mwe-math-element') or self::mjx-container]"
        )
        _replace(
            wrappers[0] if wrappers else math,
            mathml(math).strip(),
            "p" if math.get("display") == "block" else "span",
        )


def _write_form_values(tree: Any) -> None:
    for field in list(tree.iter("input", "select", "textarea")):
        kind, value = field.get("type", "text").lower(), field.get("value") or field.text or ""
        if field.tag == "select":
            value = ", ".join(option.text_content() for option in field.xpath(".//option[@selected]"))
        elif kind in ("checkbox", "radio"):
            value = checkbox(field.get("checked") is not None)
        elif kind in ("hidden", "password", "submit", "button", "reset", "image", "search"):
            value = ""
        _replace(field, value and f" {value} ")


def _replace(element: Any, text: str, tag: str = "span") -> None:
    del element[:]
    element.tag, element.text = tag, clean(text).replace("\f", " ").replace("\v", " ")


def _rewrite(element: Any, change: Callable[[str], str]) -> None:
    for inner in element.iter():
        inner.text = inner.text and change(clean(inner.text).replace("\f", " "))
        if inner is not element:
            inner.tail = inner.tail and change(clean(inner.tail).replace("\f", " "))
