"""Which reader a file gets, and reading with it from a path or from bytes."""

import gzip
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from importlib import import_module
from importlib.metadata import entry_points
from io import BytesIO
from pathlib import Path, PurePath
from typing import BinaryIO, cast
from urllib.parse import quote, unquote, urlsplit

from ray_agents.core.errors import UsageError, describe
from ray_agents.documents import ocr
from ray_agents.documents.document import Document, Reader, clean
from ray_agents.documents.formats.common import contents, suffix_by_content

VERSION = 7  # raise it when a reader's text or the cutting of passages changes
ENTRY_POINTS = "ray_agents.readers"
_MAX_TITLE = 200


@dataclass(frozen=True)
class _BuiltIn:
    """A function under `formats`, which is imported when the first of its files is met."""

    function: str
    suffixes: Sequence[str]

    def read(self, file: BinaryIO, name: str) -> Iterable[Document]:
        module, _, function = self.function.partition(":")
        read = getattr(import_module(f"ray_agents.documents.formats.{module}"), function)
        found = read(file, name, _read_attachment) if module == "mail" else read(file, name)
        return [found] if isinstance(found, Document) else cast(Iterable[Document], found)


_BUILT_IN = {
    "text:read_text": ".md .markdown .mdx .txt .text .rst .adoc .org",
    "text:read_source": """.bib .c .cc .cjs .clj .cpp .cs .cu .dart .erl .ex .f90 .go .graphql .h .hpp .hs
        .java .jl .js .jsx .kt .lua .m .mjs .ml .php .pl .proto .ps1 .py .pyi .r .rb .rs .sas .scala .sh .sql
        .svelte .swift .tf .toml .ts .tsx .vue .yaml .yml .zig""",
    "records:read_records": ".csv .tsv .jsonl .ndjson",
    "structured:read_json": ".json",
    "structured:read_notebook": ".ipynb",
    "structured:read_xml": ".xml",
    "html:read_html": ".html .htm .xhtml",
    "pdf:read_pdf": ".pdf",
    "office.word:read_word": ".docx .docm .dotx",
    "office.excel:read_xlsx": ".xlsx .xlsm .xltx",
    "office.excel:read_xls": ".xls",
    "office.slides:read_slides": ".pptx .pptm .ppsx .potx",
    "opendocument:read_opendocument": ".odt .ods .odp",
    "epub:read_epub": ".epub",
    "rtf:read_rtf": ".rtf",
    "mail:read_mail": ".eml .mht .mhtml",
    "latex:read_latex": ".tex .latex",
    "pictures:read_picture": ".png .jpg .jpeg .tif .tiff .webp .bmp",
}
_built_in: dict[str, Reader] = {
    suffix: _BuiltIn(function, tuple(suffixes.split()))
    for function, suffixes in _BUILT_IN.items()
    for suffix in suffixes.split()
}
_PLAIN = (_built_in[".txt"], _built_in[".py"], _built_in[".csv"])
_NOT_READ = {".doc": "DOCX", ".ppt": "PPTX", ".xlsb": "XLSX", ".msg": "EML", ".pages": "DOCX", ".key": "PPTX"}
_NOT_READ |= {".numbers": "XLSX"}
_OFTEN_MISNAMED = (".doc", ".docx", ".xls", ".xlsx", ".rtf")  # programs export one format as another
_registered: dict[str, Reader] = {}


def register_reader(reader: Reader) -> None:
    """Read the files that end in one of its `suffixes` with `reader`, from now on and in place of any other.

    Raises:
        UsageError: It has no `read`, or its `suffixes` are not a list of endings such as ".srt".
    """
    _registered.update(_by_suffix(reader))


def _by_suffix(reader: Reader) -> dict[str, Reader]:
    suffixes = getattr(reader, "suffixes", None)
    if isinstance(reader, type) or not callable(getattr(reader, "read", None)):
        raise UsageError(f"{reader!r:.60} is no reader. Give an object that has `suffixes` and `read`.")
    if not suffixes or isinstance(suffixes, str) or any(PurePath(f"a{s}").suffix != s for s in suffixes):
        raise UsageError(f'The `suffixes` of {reader!r:.60} must be a list of endings, such as [".srt"].')
    return {suffix.lower(): reader for suffix in suffixes}


@cache
def _installed() -> dict[str, Reader]:
    found: dict[str, Reader] = {}
    for point in entry_points(group=ENTRY_POINTS):
        try:
            reader = point.load()
            found |= _by_suffix(reader() if isinstance(reader, type) else reader)
        except Exception as error:
            raise UsageError(f"Cannot load the reader {point.value}: {describe(error)}") from None
    return found


def reader_for(name: str) -> Reader | None:
    """The reader for a file of this name. It can be pickled, to read the file on another node."""
    return own_reader(name) or _built_in.get(_suffix(name))


def own_reader(name: str) -> Reader | None:
    """One that the user has registered or installed."""
    return _registered.get(_suffix(name)) or _installed().get(_suffix(name))


def is_document(name: str) -> bool:
    """Whether a file in a folder is read. The others go to `passed_over`."""
    reader = reader_for(name)
    return (
        ocr.is_installed() if reader is _built_in[".png"] else reader is not None or _suffix(name) == ".doc"
    )


def is_plain(name: str) -> bool:
    """Whether reading it takes no parser that could hang or crash."""
    return reader_for(name) in _PLAIN


def reader_stamp(name: str) -> str:
    """Changes when the same file would be read differently: by another reader, or with OCR installed."""
    reader = reader_for(name)
    if reader is None or isinstance(reader, _BuiltIn):
        return f"{VERSION}{'+ocr' * ocr.is_installed()}"
    return f"{VERSION} {type(reader).__qualname__} {getattr(reader, 'version', '')}"


def passed_over(paths: Iterable[Path]) -> str:
    """One line on the files of a folder that have no reader, by kind. Empty if there are none."""
    names: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for path in paths:
        counts[kind := _suffix(path.name) or "with no ending"] += 1
        names.setdefault(kind, clean(path.name))
    kinds = [f"{n:,} {kind} ({names[kind]}{', …' * (n > 1)})" for kind, n in counts.most_common(12)]
    if rest := sum(n for _, n in counts.most_common()[12:]):
        kinds.append(f"{rest:,} of other kinds")
    files = (
        "1 file of a kind that is" if counts.total() == 1 else f"{counts.total():,} files of kinds that are"
    )
    advice = f"For pictures: {ocr.INSTALL}" * any(kind in counts for kind in _built_in[".png"].suffixes)
    return " ".join(f"Passed over {files} not read: {', '.join(kinds)}. {advice}".split()) if counts else ""


def read_file(path: str | Path, reader: Reader | None = None) -> Iterator[Document]:
    """The file's document, or one for each of its records. A file of an unknown kind is tried as text."""
    path = Path(path).expanduser().absolute()
    try:
        if not path.is_file():
            raise UsageError(f"{path} is not a file." if path.exists() else f"{path} does not exist.")
        file = path.open("rb")
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None
    with file:
        yield from _read(file, path.as_uri(), reader)


def read_bytes(data: bytes, url: str, reader: Reader | None = None) -> Iterator[Document]:
    """As `read_file`, for a file that is on another machine. `url` is where it is there."""
    return _read(BytesIO(data), url, reader)


def read_text(text: str, url: str, title: str = "") -> Document:
    """Plain text or Markdown. Without a `title`, its own is used, or else the file's name."""
    from ray_agents.documents.formats.text import markdown_document

    document = markdown_document(text)
    return located(replace(document, title=title or document.title), url)


def read_html(data: bytes, url: str) -> Document:
    """A page's main text and tables, without its navigation and comments."""
    return next(read_bytes(data, url, _built_in[".html"]))


def _read(file: BinaryIO, url: str, reader: Reader | None) -> Iterator[Document]:
    name, found = name_of(url), False
    if url.startswith("file:") and name.lower().endswith(".gz"):
        file = cast(BinaryIO, gzip.GzipFile(fileobj=file))
    with faults_named(name):
        for document in _true_reader(file, name, reader or reader_for(name)).read(file, name):
            found = True
            yield located(document, url)
    if not found:
        raise UsageError(f"{name} holds no text.")


@contextmanager
def faults_named(name: str) -> Iterator[None]:
    """Every library has its own exceptions, and a user's reader may raise anything."""
    try:
        yield
    except UsageError as error:
        raise (error if name in str(error) else UsageError(f"{name}: {error}")) from None
    except RecursionError:
        raise UsageError(f"{name} is nested too deeply: save it in a simpler form.") from None
    except Exception as error:
        if name.lower().endswith(".gz") and isinstance(error, gzip.BadGzipFile | EOFError | zlib.error):
            raise UsageError(f"{name} is damaged or is not a gzip file: pack it again.") from None
        cause = " ".join(clean(describe(error)).split())[:200]
        raise UsageError(f"{name} is damaged or wrongly named ({cause}): save it again.") from None


def _true_reader(file: BinaryIO, name: str, reader: Reader | None) -> Reader:
    suffix = _suffix(name)
    if reader is None or (suffix in _OFTEN_MISNAMED and isinstance(reader, _BuiltIn)):
        data = contents(file, name)
        file.seek(0)
        found = suffix_by_content(data)
        if not found and suffix in _OFTEN_MISNAMED:
            exports = ((".eml", rb"MIME-Version"), (".html", rb"(?is)\W*<.{0,500}?\b(?:html|table)\b"))
            found = next((ending for ending, start in exports if re.match(start, data)), "")
        if found and found != ".xls":  # whose first bytes any old or encrypted Office file has
            return _built_in[found]
    if reader is None and suffix in _NOT_READ:
        raise UsageError(f"{name} is a {suffix} file, which is not read: save it as {_NOT_READ[suffix]}.")
    return reader or _built_in[".txt"]


def _read_attachment(data: bytes, name: str) -> Iterator[Document]:
    return read_bytes(data, name.removeprefix("file:"))


def located(document: Document, url: str) -> Document:
    """A reader's document with its URL, and with a title if it had none."""
    name = name_of(url)
    if not document.blocks and not document.id:
        raise UsageError(document.warnings[0] if document.warnings else f"{name} holds no text.")
    title = " ".join(clean(document.title).split())[:_MAX_TITLE] or name.rstrip("/").rpartition("/")[2]
    address = f"{url}#{quote(clean(document.id), safe='/:@+=,')}" if document.id else url
    return replace(document, title=title, url=address)


@lru_cache(64)
def name_of(url: str) -> str:
    """How a message names a source: a file by its path."""
    return unquote(urlsplit(url).path) if url.startswith("file:") else url


def _suffix(name: str) -> str:
    """Manuals are often shipped compressed, as `guide.pdf.gz`."""
    return PurePath(name.lower().removesuffix(".gz")).suffix or ".gz" * name.lower().endswith(".gz")
