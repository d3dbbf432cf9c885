"""Which of a page's blocks are its content.

Trafilatura is good at finding an article among a site's furniture, but it drops and rewrites what it does
not expect. So it only chooses, and the text is always that of our own blocks.
"""

import re
import warnings
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from ray_agents.documents.blocks import Block
from ray_agents.documents.formats.html.appearance import apply_appearance
from ray_agents.documents.formats.html.blocks import Placed, blocks_of

_MANUALS = re.compile(
    r"sphinx|docutils|docbook|asciidoc|mkdocs|docusaurus|pandoc|texinfo|doxygen|javadoc|rustdoc", re.I
)
_NAVIGATION = ".//nav | .//*[@role='navigation' or @role='search' or @role='banner' or @role='contentinfo']"
_FRAME = ".//footer[.//a[@href]][not(ancestor::article or ancestor::main or ancestor::blockquote)]"
_FURNITURE = re.compile(
    r"(?:^|\s)(?:(?:site|page|main|top|doc)[-_]?)?(?:nav(?:bar|igation|header|footer)?|menu|footer|breadcrumbs?"
    r"|sphinxsidebar|cookies?[\w-]*|ads?|advert\w*|share|social|comments|skip[\w-]*)(?:$|\s)",
    re.IGNORECASE,
)
_NOT_LETTERS = re.compile(r"[\W_]+")
_KEY = 40  # letters, which are enough to know a block by


def main_blocks(tree: Any, meta: Mapping[str, str | None]) -> list[Block]:
    """`meta` is what the page's meta tags say."""
    plain = _is_plain(tree, meta)
    apply_appearance(tree)
    if not plain and (blocks := _article(tree)):
        return blocks
    mains = tree.xpath("//main | //*[@role='main']")
    root = mains[0] if len(mains) == 1 and mains[0].text_content().strip() and _count(tree, "a") > 9 else tree
    named = [
        e for e in root.xpath(".//*[self::div or self::ul or self::aside][@class or @id]") if _is_furniture(e)
    ]
    lists = [
        e for e in root.iter("ul", "ol", "dl", "table", "header", "aside") if _is_mostly_links(e, 4, 0.85)
    ]
    size = len(root.text_content().strip())
    for element in dict.fromkeys([*root.xpath(f"{_NAVIGATION} | {_FRAME}"), *named, *lists]):
        if element is not root and len(element.text_content().strip()) < size:
            element.drop_tree()
    return [block for block, _ in blocks_of(root)]


def _is_plain(tree: Any, meta: Mapping[str, str | None]) -> bool:
    """Whether it is a manual, an export or a page written by hand, and not one of a publisher's site."""
    if _MANUALS.search(meta.get("generator") or ""):
        return True
    scripts, links = _count(tree, "script"), _count(tree, "a")
    return not any(name.startswith(("og:", "twitter:")) for name in meta) and (
        scripts < 3 or (scripts < 8 and links < 30)
    )


def _count(tree: Any, tag: str) -> int:
    return sum(1 for _ in tree.iter(tag))


def _is_furniture(element: Any) -> bool:
    """By its name. It has links or is short, which a restaurant's `menu` is not."""
    named = _FURNITURE.search(f"{element.get('class', '')} {element.get('id', '')}")
    if not named or (size := len(element.text_content().strip())) > 3000:
        return False
    return size < 25 or element.find(".//a") is not None


def _is_mostly_links(element: Any, count: int, share: float) -> bool:
    links = element.findall(".//a[@href]")
    if len(links) < count or (element.tag == "table" and element.find(".//th") is not None):
        return False
    linked = sum(len("".join(link.text_content().split())) for link in links)
    return linked > share * len("".join(element.text_content().split()))


def _article(tree: Any) -> list[Block]:
    chosen = _chosen_lines(tree)
    lines = {_letters(line) for line in chosen}
    text = "".join(map(_letters, chosen))
    tree = deepcopy(tree)
    linked = {
        e
        for e in tree.iter("p", "ul", "ol", "div", "table", *(f"h{n}" for n in range(1, 7)))
        if len(e) < 40 and e.find("div") is None and _is_mostly_links(e, 1, 0.6)
    }
    placed = blocks_of(tree)
    keys = [
        _letters(re.sub(r"(?m)^ *\w{1,4}\. ", "", b.text) if b.kind == "list" else b.text) for b, _ in placed
    ]
    long = [n for n, key in enumerate(keys) if len(key) >= _KEY and _is_in(key, text)]
    if sum(len(keys[n]) for n in long) < len(text) / 3:
        return [Block(line) for line in chosen] if len(text) > 500 else []
    homes = {placed[n][1].getparent() for n in long} | {placed[n][1] for n in long}
    kept, seen = set(), set()
    for n in long:
        if keys[n] not in seen or text.count(keys[n]) > 1:  # a teaser may repeat the article's first lines
            kept.add(n)
        seen.add(keys[n])
    first, last = long[0], long[-1]
    for n, key in enumerate(keys):
        if (key in lines and first - 4 <= n <= last + 8) or (
            first < n <= last + 1 and _is_part(placed[n], homes, linked, n > last)
        ):
            kept.add(n)
    return [placed[n][0] for n in sorted(kept)]


def _is_in(key: str, text: str) -> bool:
    middle = len(key) // 2
    probes = (key[:_KEY], key[-_KEY:], key[max(0, middle - _KEY // 2) : middle + _KEY // 2])
    return sum(probe in text for probe in probes) >= 2


def _is_part(placed: Placed, homes: set[Any], linked: set[Any], after: bool) -> bool:
    """Whether a block that was not chosen is in the midst of the article, and is like the rest of it."""
    block, element = placed
    if element in linked:
        return False
    if block.kind in ("table", "code"):
        return not after or element.getparent() in homes
    beside = element in homes or element.getparent() in homes
    return (
        beside
        and not after
        and not _is_furniture(element)
        and (block.kind != "paragraph" or len(block.text) > 25)
    )


def _chosen_lines(tree: Any) -> list[str]:
    with warnings.catch_warnings(action="ignore"):  # it warns of a SOCKS library that we never use
        import trafilatura

    options = trafilatura.settings.Extractor(output_format="python", comments=False, tables=True)
    main: Any = trafilatura.bare_extraction(deepcopy(tree), options=options)
    # It caches whole texts by the thousand. Its `reset_caches` would also pause for a full collection.
    trafilatura.utils.trim.cache_clear()
    trafilatura.utils.line_processing.cache_clear()
    return [line.strip() for line in (main.text or "" if main else "").splitlines() if line.strip()]


def _letters(text: str) -> str:
    return _NOT_LETTERS.sub("", text)
