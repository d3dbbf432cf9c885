"""Files and downloads as pages of quotable passages."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from ray_agents.catalog.records import JSON_LINES, TABLES, read_records
from ray_agents.core.errors import UsageError
from ray_agents.core.evidence import Passage
from ray_agents.documents.formats import docx_text, html_text, pdf_pages
from ray_agents.documents.passages import headings, split

MAX_BYTES = 100 * 2**20  # of a file that is read whole; files of records are streamed
_HTML = (".html", ".htm", ".xhtml")
_TEXT = (".md", ".markdown", ".mdx", ".txt", ".text", ".rst")
_RECORDS = JSON_LINES + TABLES
_UNSUPPORTED = (".doc", ".odt", ".rtf", ".epub", ".ppt", ".pptx", ".xls", ".xlsx", ".ods")

_TITLE_FIELDS = ("title", "name", "subject", "headline")
_TEXT_FIELDS = ("text", "content", "contents", "body")
_MAX_TITLE = 200
_FRONT_MATTER = re.compile(r"--- *\n(\w[\w-]*:.*?\n)--- *\n", re.DOTALL)
_UNPRINTABLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\ud800-\udfff\ufeff\ufffe\uffff]")


@dataclass(frozen=True)
class Page:
    """A document, a web page or one record of a file."""

    url: str
    title: str
    passages: tuple[Passage, ...]
    source: str = field(default="", repr=False, compare=False)  # what the passages were cut from

    @property
    def text(self) -> str:
        return self.source or "\n\n".join(passage.text for passage in self.passages)


def is_document(name: str) -> bool:
    """Whether a file in a folder is meant to be searched. If its kind is not read, the user is told."""
    return _suffix(name) in (*_TEXT, *_HTML, *_RECORDS, *_UNSUPPORTED, ".pdf", ".docx")


def read_file(path: str | Path) -> Iterator[Page]:
    """The file's page, or a page for each of its records. A file of an unknown kind is tried as text."""
    path = Path(path).expanduser().absolute()
    url, suffix = path.as_uri(), _suffix(path.name)
    try:
        if not path.is_file():
            raise UsageError(f"{path} is not a file." if path.exists() else f"{path} does not exist.")
        if suffix in _UNSUPPORTED:
            raise UsageError(f"{path} is a {suffix} file, which is not read: save it as PDF, DOCX or CSV.")
        if suffix in _RECORDS:
            yield from _read_records(path, url)
        elif suffix in _HTML:
            yield read_html(_content(path), url)
        elif suffix == ".pdf":
            yield read_pdf(_content(path), url)
        elif suffix == ".docx":
            title, text = docx_text(_content(path), str(path))
            yield read_text(text, url, title)
        else:
            yield read_text(_content(path).decode("utf-8-sig"), url)
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text: save it as UTF-8.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise UsageError(f"{path} is damaged or is not a gzip file: pack it again.") from None
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None


def _suffix(name: str) -> str:
    """Manuals are often shipped compressed, as `guide.pdf.gz`."""
    return Path(name.lower().removesuffix(".gz")).suffix


def _content(path: Path) -> bytes:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        if len(data := file.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise UsageError(f"{path} is over {MAX_BYTES >> 20} MiB: split it.")
    return data


def read_text(text: str, url: str, title: str = "") -> Page:
    """Plain text or Markdown. Without a `title`, its own is used, or else the file's name."""
    if "\0" in text:
        raise UsageError(f"{_name(url)} is not UTF-8 text: save it as UTF-8.")
    text = _clean(text)
    page = _page(url, title or _own_title(text), {url: text})
    if not page.passages:
        raise UsageError(f"{_name(url)} holds no text.")
    return page


def read_html(data: bytes, url: str) -> Page:
    """A page's main text and tables, without its navigation and comments."""
    title, text = html_text(data, _name(url))
    return read_text(text, url, title)


def read_pdf(data: bytes, url: str) -> Page:
    """Each passage's URL ends in `#page=N`, which opens that page in a browser."""
    title, pages = pdf_pages(data, _name(url))
    url = url.partition("#")[0]
    page = _page(url, title, {f"{url}#page={n}": _clean(text) for n, text in enumerate(pages, 1)})
    if not page.passages:
        raise UsageError(f"{_name(url)} holds no text: if it is a scan, run OCR on it first.")
    return page


def _read_records(path: Path, url: str) -> Iterator[Page]:
    row = 0
    for row, (_, record) in enumerate(read_records(path), 1):
        fields = {_clean(name): text for name, value in record.items() if (text := _clean(_written(value)))}
        key = fields.get("id") or fields.get("_id") or str(row)
        title = next((name for name in _TITLE_FIELDS if name in fields), "")
        body = next((name for name in _TEXT_FIELDS if name in fields), "")
        shown_elsewhere = ("id", "_id", title, body) if body else ()
        rest = "\n".join(f"{name}: {text}" for name, text in fields.items() if name not in shown_elsewhere)
        address = f"{url}#{quote(key, safe='/:@+=,')}"
        text = f"{fields.get(body, '')}\n\n{rest}".strip()
        yield _page(address, fields.get(title, ""), {address: text})
    if not row:
        raise UsageError(f"{path} holds no records.")


def _written(value: Any) -> str:
    if value in (None, [], {}):
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _page(url: str, title: str, texts: dict[str, str]) -> Page:
    title = " ".join(_clean(title).split())[:_MAX_TITLE] or _name(url).rstrip("/").rpartition("/")[2]
    passages = tuple(Passage(at, title, piece) for at, text in texts.items() for piece in split(text))
    return Page(url, title, passages, "\n\n".join(filter(None, texts.values())))


def _own_title(text: str) -> str:
    if front := _FRONT_MATTER.match(text):
        if title := re.search(r"^title:(.*)", front[1], re.MULTILINE):
            return title[1].strip(" \"'")
        text = text[front.end() :].lstrip()
    return next((words for _, words in headings(text)), "")


def _clean(text: str) -> str:
    return _UNPRINTABLE.sub("", text.replace("\r\n", "\n").replace("\r", "\n")).strip()


def _name(url: str) -> str:
    """How a message names a source: a file by its path."""
    return unquote(urlsplit(url).path) if url.startswith("file:") else url
