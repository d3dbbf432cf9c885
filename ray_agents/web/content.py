"""From a download to a document: what kind of thing it is, and whether it is content at all."""

import re
from dataclasses import replace

from ray_agents.core.errors import ToolError, UsageError
from ray_agents.core.text import byte_size
from ray_agents.documents.document import Document
from ray_agents.documents.formats.common import decode_labelled, suffix_by_content
from ray_agents.documents.parallel import read_apart
from ray_agents.documents.readers import faults_named, located, own_reader, read_text, reader_for
from ray_agents.web.download import Download

_HTML = re.compile(rb"(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html|head|body)[\s>]", re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_MEDIA = ("image/", "audio/", "video/", "font/")
_BY_TYPE = {"message/rfc822": ".eml", "application/x-ipynb+json": ".ipynb", "application/x-tex": ".tex"}

# A wall is short and speaks to the visitor. An article about walls is longer, or only quotes their words.
_LONGEST_WALL = 1000  # bytes of main text
_QUOTED = re.compile(r"[\"“‘«][^\"“”«»\n]*[\"”’»]|(?<!\w)'[^\n]*?'(?!\w)")
_WALL_TEXT = re.compile(
    r"(?:verify|verifying|prove|proves|confirm|sure|show|know|check)(?: that)? you(?: are|['’]re)"
    r" (?:an? )?(?:real )?(?:human|person|not a (?:ro)?bot)"
    r"|are you (?:a )?(?:human|robot)\?|checking (?:your browser|if the site connection)"
    r"|(?:complete|solve) (?:the|this) (?:security check|captcha|challenge) (?:below|to (?:continue|access))"
    r"|please (?:complete|solve) (?:the|this) (?:security check|captcha|challenge)"
    r"|unusual (?:traffic|activity) from your|you(?: have|['’]ve) been blocked"
    r"|you don['’]t have permission to access|(?:please|need to|must) enable (?:javascript|js|cookies)"
    r"|enable javascript(?: and cookies)? to continue",
    re.IGNORECASE,
)
_WALL_TITLE = re.compile(
    r"(?:just a moment|attention required|access (?:to this page has been )?denied|robot check"
    r"|human verification|pardon our interruption|(?:error )?[45]\d\d\W+(?:forbidden|error)"
    r"|(?:(?:error )?[45]\d\d\W+)?(?:(?:page )?not found|service unavailable|bad gateway))"
    r"(?:\W*|\W*[|–—-] .*)",
    re.IGNORECASE,
)


def read_download(download: Download) -> Document:
    """Go by the leading bytes and then the content type. This can take seconds."""
    try:
        with faults_named(str(download.url)):
            document = _read(download)
    except UsageError as error:
        raise ToolError(str(error)) from None
    if _is_wall(document):
        raise ToolError(
            f"Cannot read {download.url}: blocked by a bot check or an error page. Try another source."
        )
    return document


def _read(download: Download) -> Document:
    url, data, kind = str(download.url), download.body, download.kind
    start = data[:1024].removeprefix(b"\xef\xbb\xbf").lstrip()
    marked_up = _HTML.match(start)
    suffix = ".pdf" if kind == "application/pdf" and b"%PDF-" in start else suffix_by_content(data)
    # Only a user's own reader goes by the URL, as we do not know what its files look like.
    if reader := (not marked_up and own_reader(download.url.name)) or reader_for(
        f"a{suffix or _BY_TYPE.get(kind)}"
    ):
        first, *rest = read_apart(data, url, reader)
        blocks = [block for document in (first, *rest) for block in document.blocks]
        return replace(first, blocks=blocks, url=url, id="") if rest else first
    if not marked_up and kind.startswith(_MEDIA):
        raise ToolError(f"Cannot read {url}: it is binary ({kind}), and no document.")
    text = decode_labelled(data, download.charset or "", url)
    if not marked_up and _is_binary(text[:4096]):
        raise ToolError(f"Cannot read {url}: it is binary ({kind}), and no document.")
    if marked_up or kind in ("text/html", "application/xhtml+xml"):
        from ray_agents.documents.formats.html import html_document

        return located(html_document(text, url), url)
    return read_text(text, url)


def _is_binary(text: str) -> bool:
    return len(_CONTROL.findall(text)) > len(text) // 100


def _is_wall(page: Document) -> bool:
    if byte_size(page.text) > _LONGEST_WALL:
        return False
    said = " ".join(_QUOTED.sub("", f"{page.title}\n{page.text}").split())
    return bool(_WALL_TITLE.fullmatch(page.title) or _WALL_TEXT.search(said))
