"""Which source a passage is from: how to name it, and how many independent ones stand behind a finding."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath
from urllib.parse import unquote

from ray_agents.core.evidence import Passage
from ray_agents.core.text import words

_SITE = re.compile(r"https?://(?:www\.)?([^/?#]+)", re.IGNORECASE)
_PAGE = re.compile(r"#page=(\d+)$")
COPIED_WORDS = 12  # two sources that share a passage as long as this did not each write it


def independent_sources(passages: Iterable[Passage]) -> int:
    """The pages of one file or one site are one source, and so are copies of one text."""
    origins: dict[str, str] = {}
    for passage in passages:
        site, said = _SITE.match(passage.url), words(passage.text)
        origin = site[1].lower() if site else _document(passage)
        origins.setdefault(" ".join(said) if len(said) >= COPIED_WORDS else origin, origin)
    return len({*origins.values()})


def labels(passages: Iterable[Passage]) -> dict[Passage, str]:
    """Each passage's title, file or site, and page or heading. Files of one name keep their folders."""
    paths = {p: PurePosixPath(unquote(p.url.partition("#")[0])) for p in passages}
    namesakes = defaultdict(set)
    for path in paths.values():
        namesakes[path.name].add(path)
    return {passage: _label(passage, path, namesakes[path.name] - {path}) for passage, path in paths.items()}


def _label(passage: Passage, path: PurePosixPath, namesakes: set[PurePosixPath]) -> str:
    title, name = " ".join(passage.title.split()), passage.url
    if site := _SITE.match(passage.url):
        name = site[1]
    elif passage.url.startswith("file:"):
        depths = range(1, len(path.parts))
        depth = next((n for n in depths if all(o.parts[-n:] != path.parts[-n:] for o in namesakes)), 1)
        name = "/".join(path.parts[-depth:])
        title = "" if words(title) in (words(path.stem), words(path.name)) else title
    page = _PAGE.search(passage.url)
    place = passage.place or (f"page {page[1]}" if page else "")
    return ", ".join(filter(None, [f"{title} ({name})" if title else name, place * (place != title)]))


def _document(passage: Passage) -> str:
    """A file of records holds many documents, each with a title of its own."""
    return passage.url.partition("#")[0] + ("" if _PAGE.search(passage.url) else passage.title)
