"""The text and title of HTML, PDF and DOCX. Each library is slow to import, so that waits for first use."""

import re
import threading
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from io import BytesIO
from itertools import pairwise
from typing import Any

from ray_agents.core.errors import UsageError
from ray_agents.core.text import CJK
from ray_agents.documents.document import Document
from ray_agents.documents.formats.common import contents
from ray_agents.documents.markdown import markdown_blocks

MAX_HTML_BYTES = 20 * 2**20
MAX_PDF_PAGES = 5000
MAX_DOCX_BYTES = 200 * 2**20  # unpacked; its XML, which swells when parsed, counts four times

_INLINE = "//b | //i | //em | //strong | //a[not(@href)] | //code[not(parent::pre or contains(., '\n'))]"
_CONTENT_AREA = (
    ".//main | .//article | .//*[starts-with(@id, 'main') or starts-with(@class, 'main') or @role='main']"
)
_PROSE = ".//text()[not(ancestor::a[@href] or parent::script or parent::style)]"
_SMALL_PAGE = 1000  # characters
_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_DOCX_RUNS = ".//w:r[not(ancestor::w:del or ancestor::w:moveFrom or ancestor::w:txbxContent)]"
_COMPOUND = re.compile(r"\b(?=(\w++-\w+))")
_BROKEN_WORD = re.compile(r"\b(\w++)\ufffe(\w+)")  # how PDFium gives a hyphen at the end of a line
_PDFIUM = threading.Lock()  # it is not thread-safe, even across documents


def html_text(data: bytes, name: str) -> tuple[str, str]:
    with warnings.catch_warnings(action="ignore"):  # it warns of a SOCKS library that we never use
        import trafilatura

    if len(data) > MAX_HTML_BYTES:
        raise UsageError(f"{name} is over {MAX_HTML_BYTES >> 20} MiB of HTML: split it.")
    tree: Any = trafilatura.load_html(data, MAX_HTML_BYTES)
    if tree is None and re.match(rb"\s*<[a-z]", data):  # a fragment, which it does not take for HTML
        tree = trafilatura.load_html(b"<html>" + data, MAX_HTML_BYTES)
    if tree is None:
        raise UsageError(f"{name} is empty or is not HTML.")
    title = tree.findtext("head/title") or ""
    _prepare(tree)
    options = trafilatura.settings.Extractor(output_format="python", comments=False, tables=True)
    if len(tree.text_content()) < _SMALL_PAGE:
        options.min_extracted_size = 1  # or it takes a short text for a failure, and flattens the page
    main: Any = trafilatura.bare_extraction(tree, options=options)
    return title, "\n\n".join(_html_blocks(main.body)) if main else ""


def _prepare(tree: Any) -> None:
    """Trafilatura is made for news sites. Help it with manuals and pages written by hand."""
    # It keeps headings and lists only inside a content area, which a page that is all content lacks.
    if (body := tree.find("body")) is not None and not body.xpath(_CONTENT_AREA):
        linked = sum(len(text.strip()) for text in body.xpath(".//a[@href]//text()"))
        if linked < sum(len(text.strip()) for text in body.xpath(_PROSE)) / 2:
            main = body.makeelement("main")
            main.text, body.text = body.text, None
            main.extend(list(body))
            body.append(main)
    # It may break a line at emphasis, and drop a heading along with its wrappers.
    for inline in tree.xpath(_INLINE):
        inline.drop_tag()
    for heading in tree.xpath("//h1 | //h2 | //h3 | //h4 | //h5 | //h6"):
        heading.attrib.pop("class", None)
        while (wrapper := heading.getparent()).tag == "div" and len(wrapper) == 1:
            if f"{wrapper.text or ''}{heading.tail or ''}".strip():
                break
            wrapper.drop_tag()


def _html_blocks(parent: Any) -> Iterator[str]:
    """Trafilatura's tree as text. Its own Markdown would add escapes and stars to what must be exact."""
    if text := (parent.text or "").strip():
        yield text
    for block in parent:
        if block.tag == "div":
            yield from _html_blocks(block)
        elif block.tag == "table":
            yield _table([_flat(cell) for cell in row] for row in block if "".join(row.itertext()).strip())
        elif not (text := _flat(block).strip("\n")).strip():
            pass
        elif block.tag == "head":
            yield f"{'#' * int(block.get('rend', '').removeprefix('h') or 2)} {' '.join(text.split())}"
        elif block.tag == "code" or block.get("rend") == "pre":
            fence = "~~~~" if "```" in text else "```"
            yield f"{fence}\n{text}\n{fence}"
        else:
            yield "\n".join(" ".join(line.split()) for line in text.splitlines() if line.strip())
        if tail := (block.tail or "").strip():
            yield tail


def _flat(element: Any) -> str:
    parts = [element.text or ""]
    for child in element:
        text = _flat(child)
        if child.tag == "item":
            text = f"\n- {text.strip()}"
        elif child.tag == "lb":
            text = "\n"
        elif child.tag in ("p", "head", "list", "quote", "row", "cell"):
            text = f"\n{text}\n"
        parts += [text, child.tail or ""]
    return "".join(parts)


def _table(rows: Iterable[Iterable[str]]) -> str:
    return "\n".join(f"| {' | '.join(' '.join(cell.split()) for cell in row)} |" for row in rows)


def pdf_pages(data: bytes, name: str) -> tuple[str, list[str]]:
    import pypdfium2 as pdfium  # type: ignore[import-untyped]

    try:
        with _PDFIUM, closing(pdfium.PdfDocument(data)) as pdf:
            if len(pdf) > MAX_PDF_PAGES:
                raise UsageError(f"{name} has over {MAX_PDF_PAGES:,} pages: split it.")
            outline = {_letters(mark.get_title()): min(6, mark.level + 1) for mark in pdf.get_toc()}
            pages = _unbreak([_pdf_page(page) for page in pdf])
            return pdf.get_metadata_value("Title"), [_reflow(page, outline) for page in pages]
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise UsageError(f"{name} is encrypted: save a copy without a password.") from None
        raise UsageError(f"{name} is damaged or is not a PDF: export it again.") from None


def _pdf_page(page: Any) -> str:
    with closing(page), closing(page.get_textpage()) as text:
        return str(text.get_text_range())


def _unbreak(pages: list[str]) -> list[str]:
    """Join words that were split at a line's end. The hyphen stays if they have one elsewhere too."""
    compounds = {pair for page in pages for pair in _COMPOUND.findall(page.lower())}

    def join(word: re.Match[str]) -> str:
        hyphenated = "-".join(word.groups())
        return hyphenated if hyphenated.lower() in compounds else "".join(word.groups())

    return [_BROKEN_WORD.sub(join, page) for page in pages]


def _reflow(text: str, outline: dict[str, int]) -> str:
    """A PDF has only lines. Join those that were wrapped, and mark paragraphs and bookmarked headings."""
    lines = [line.strip() for line in text.splitlines()]
    full = 0.8 * sorted(map(len, lines))[len(lines) * 4 // 5] if lines else 0
    parts = []
    for line, following in pairwise([*lines, ""]):
        if level := outline.get(_letters(line) or "-"):
            parts.append(f"\n\n{'#' * level} {line}\n\n")
        elif line.endswith(tuple(".!?。！？")) and len(line) < full:
            parts.append(f"{line}\n\n")
        elif len(line) >= full and re.fullmatch(f"[{CJK}，、]{{2}}", line[-1:] + following[:1]):
            parts.append(line)
        else:
            wrapped = (
                len(line) >= max(full, 40) and following[:1].isalnum() and line[-1] not in ".:0123456789"
            )
            parts.append(line + (" " if wrapped else "\n"))
    return re.sub(r" ?\n\n+", "\n\n", "".join(parts))


def _letters(heading: str) -> str:
    """A heading as its bookmark has it: without its number and spacing."""
    return "".join(heading.lstrip("0123456789. ").split())


def docx_text(data: bytes, name: str) -> tuple[str, str]:
    import docx

    try:
        with zipfile.ZipFile(BytesIO(data)) as archive:  # which unpacks no more than a member declares
            size = sum(m.file_size * (1 if "/media/" in m.filename else 4) for m in archive.infolist())
        if size <= MAX_DOCX_BYTES:
            document = docx.Document(BytesIO(data))
            styles = {style.style_id: style.name or "" for style in document.styles}
            return document.core_properties.title, "\n\n".join(_docx_blocks(document.element.body, styles))
    except Exception:  # zip, XML and python-docx each have their own
        raise UsageError(f"{name} is damaged, encrypted or not DOCX: save it again as plain .docx.") from None
    raise UsageError(f"{name} is too large when unpacked: split it.")


def _docx_blocks(parent: Any, styles: dict[str, str]) -> Iterator[str]:
    """From the XML, as python-docx's paragraphs leave out tracked insertions and content controls."""
    for block in parent:
        if block.tag == f"{_W}tbl":
            rows = (row.findall(f"{_W}tc") for row in block.findall(f"{_W}tr"))
            yield _table([" ".join(_docx_blocks(cell, {})) for cell in row] for row in rows)
        elif block.tag != f"{_W}p":
            yield from _docx_blocks(block, styles)
        elif text := "".join(run.text for run in block.xpath(_DOCX_RUNS)).strip():
            heading = re.fullmatch(r"Title|Heading ([1-6])", styles.get(block.style, ""))
            yield f"{'#' * int(heading[1] or 1)} {text}" if heading else text


def read_html(file: Any, name: str) -> Document:
    title, text = html_text(contents(file, name), name)
    return Document(list(markdown_blocks(text)), title)


def read_docx(file: Any, name: str) -> Document:
    title, text = docx_text(contents(file, name), name)
    blocks = list(markdown_blocks(text))
    return Document(blocks, title or next((b.words for b in blocks[:1] if b.kind == "heading"), ""))


def read_pdf(file: Any, name: str) -> Document:
    title, pages = pdf_pages(contents(file, name), name)
    if not "".join(pages).strip():
        raise UsageError(f"{name} holds no text: if it is a scan, run OCR on it first.")
    blocks = [
        replace(block, place=f"page {n}", fragment=f"page={n}", gap=block.gap or "\n\n")
        for n, text in enumerate(pages, 1)
        for block in markdown_blocks(text.strip())
    ]
    return Document(blocks, title)
