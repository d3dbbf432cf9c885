"""From a download to a page: what kind of thing it is, and whether it is content at all."""

import re

from ray_agents.core.errors import ToolError, UsageError
from ray_agents.core.text import byte_size
from ray_agents.documents.document import Document
from ray_agents.documents.readers import read_html, read_pdf, read_text
from ray_agents.web.download import Download

_HTML = re.compile(rb"(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html|head|body)[\s>]", re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_MEDIA = ("image/", "audio/", "video/", "font/")
# On the web, these labels stand for wider encodings.
_ON_THE_WEB = {"": "utf-8-sig", "iso-8859-1": "cp1252", "gb2312": "gb18030", "shift_jis": "cp932"}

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
    """Go by the leading bytes and then the content type, never by the URL. This can take seconds."""
    url, data, kind = str(download.url), download.body, download.kind
    charset = (download.charset or "").lower()
    start = data[:1024].removeprefix(b"\xef\xbb\xbf").lstrip()
    try:
        if start.startswith(b"%PDF-") or (kind == "application/pdf" and b"%PDF-" in start):
            return read_pdf(data, url)
        marked_up = _HTML.match(start)
        if not marked_up and (kind.startswith(_MEDIA) or _is_binary(_decode(data[:4096], charset))):
            raise ToolError(f"Cannot read {url}: it is binary ({kind}), not HTML, PDF or text.")
        if marked_up or kind in ("text/html", "application/xhtml+xml"):
            # The HTML reader sees a <meta> tag, but not the header, which outranks it.
            page = read_html(data if charset in ("", "utf-8") else _decode(data, charset).encode(), url)
            _forget_page()
        else:
            page = read_text(_decode(data, charset), url)
    except UsageError as error:
        raise ToolError(str(error)) from None
    if _is_wall(page):
        raise ToolError(f"Cannot read {url}: blocked by a bot check or an error page. Try another source.")
    return page


def _forget_page() -> None:
    """Trafilatura caches whole texts by the thousand. Its `reset_caches` would also pause for a full GC."""
    from trafilatura.utils import line_processing, trim

    trim.cache_clear()
    line_processing.cache_clear()


def _decode(data: bytes, charset: str) -> str:
    try:
        return data.decode(_ON_THE_WEB.get(charset, charset), errors="replace")
    except (LookupError, ValueError):
        raise ToolError(f"Cannot read the page: its character set, {charset!r:.40}, is unknown.") from None


def _is_binary(text: str) -> bool:
    return len(_CONTROL.findall(text)) > len(text) // 100


def _is_wall(page: Document) -> bool:
    if byte_size(page.text) > _LONGEST_WALL:
        return False
    said = " ".join(_QUOTED.sub("", f"{page.title}\n{page.text}").split())
    return bool(_WALL_TITLE.fullmatch(page.title) or _WALL_TEXT.search(said))
