"""PDF. PDFium gives the words and where they are, and `layout` makes paragraphs and tables of them."""

import re
import threading
from contextlib import closing
from typing import Any, BinaryIO

import pypdfium2 as pdfium  # type: ignore[import-untyped]

from ray_agents.core.errors import UsageError
from ray_agents.documents import ocr, watchdog
from ray_agents.documents.document import Document
from ray_agents.documents.formats.common import contents, metadata, own_title
from ray_agents.documents.formats.pdf.annotations import annotations
from ray_agents.documents.formats.pdf.words import Box, PageContent, letters, lies_in, page_content
from ray_agents.documents.layout.columns import reading_order
from ray_agents.documents.layout.lines import Type, Word
from ray_agents.documents.layout.pages import Bookmark, PrintedPage, page_blocks

MAX_PAGES = 5000
MAX_SCANS_FETCHED = 10  # pages of a download that go to OCR, while an agent waits

PDFIUM = threading.Lock()  # it is not thread-safe, even across documents
_UNMAPPED = re.compile(r"[\x00-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd]")  # from a font that hides its characters


def read_pdf(file: BinaryIO, name: str) -> Document:
    data = contents(file, name)
    try:
        with PDFIUM, closing(pdfium.PdfDocument(data)) as pdf:
            if len(pdf) > MAX_PAGES:
                raise UsageError(f"{name} has over {MAX_PAGES:,} pages: split it.")
            return _document(pdf, name)
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise UsageError(f"{name} is encrypted: save a copy without a password.") from None
        raise UsageError(f"{name} is damaged or is not a PDF: export it again.") from None


def _document(pdf: Any, name: str) -> Document:
    pdf.init_forms()
    pages: list[PrintedPage] = []
    unread: list[int] = []
    damaged: list[int] = []
    scans_left = MAX_SCANS_FETCHED if name.startswith(("http://", "https://")) else MAX_PAGES
    for number in range(1, len(pdf) + 1):
        try:
            with closing(pdf[number - 1]) as page:
                printed, whole = _page(page, number, pdf.formenv, scans_left > 0)
        except pdfium.PdfiumError:
            damaged.append(number)
            continue
        pages += printed
        scans_left -= len(printed) > 1 or not whole
        unread += [number] * (not whole)
        watchdog.progress()
    warnings = [ocr.unread_warning(name, unread, scans_left < 0)] if unread else []
    if damaged:
        warnings.append(f"{name} has damaged pages, which were not read ({ocr.page_list(damaged)}).")
    if pdf.get_formtype() == pdfium.raw.FORMTYPE_XFA_FULL:
        warnings.append(f"{name} is an XFA form, whose fields were not read: print it to a new PDF.")
    blocks = page_blocks(pages, [*map(_bookmark, pdf.get_toc())])
    said = pdf.get_metadata_dict()
    return Document(
        blocks, own_title(said["Title"]), metadata(said["CreationDate"], said["Author"]), warnings
    )


def _bookmark(mark: Any) -> Bookmark:
    index = target.get_index() if (target := mark.get_dest()) else None
    return Bookmark(mark.get_title(), mark.level + 1, None if index is None else index + 1)


def _page(page: Any, number: int, form: Any, may_scan: bool) -> tuple[list[PrintedPage], bool]:
    """What is typed on the page and what OCR finds on it, and whether all of it was read."""
    marks = annotations(page, form)
    content = page_content(page, marks.strikes)
    text = "".join(word.text for word in content.words)
    garbled = len(_UNMAPPED.findall(text)) > len(text) / 3
    if garbled:
        content.words.clear()
    whole = not (garbled or _is_scan(content))
    scanned = []
    if not whole and may_scan and ocr.is_installed():
        if seen := _recognise(page, content):
            scanned.append(PrintedPage(number, content.box, reading_order(seen, []), ocr=True))
        whole = bool(seen or content.words)
    for label, value, box in marks.values:
        if value:
            _fill_in(content, label, value, content.direction.turn(box))
    notes = [" ".join(content.aslant), *(f"Comment: {comment}" for comment in marks.comments)]
    lines = reading_order(content.words, content.rules)
    return [
        PrintedPage(number, content.box, lines, content.rules, notes, content.recognised),
        *scanned,
    ], whole


def _is_scan(content: PageContent) -> bool:
    """Whether much of what the page says may be in pictures, or in letters that are drawn as shapes."""
    if content.recognised:
        return False
    bare = [box for box in content.pictures if _area(box) > 500]
    bare = [box for box in bare if letters(word for word in content.words if lies_in(word, box)) < 200]
    share, typed = sum(map(_area, bare)) / (_area(content.box) or 1), letters(content.words)
    if not typed:
        return bool(content.pictures) or content.shapes > 50
    return share > (0.08 if typed < 200 else 0.2 if typed < 1000 else 0.4)


def _area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def _recognise(page: Any, content: PageContent) -> list[Word]:
    """The words that OCR finds, apart from those that are there as text."""
    left, top, right, bottom = content.box
    scale = ocr.PIXELS / max(right - left, bottom - top, 1)
    upright = {(1, 0): 0, (0, 1): 90, (-1, 0): 180, (0, -1): 270}[content.direction]
    picture = page.render(scale, (upright - page.get_rotation()) % 360, draw_annots=False).to_pil()
    seen = ocr.words_in(picture, 1 / scale, left, top)
    boxes = [(w, (w.left, w.base - w.type.size, w.right, w.base + w.type.size / 3)) for w in seen]
    return [word for word, box in boxes if not any(lies_in(typed, box) for typed in content.words)]


def _fill_in(content: PageContent, name: str, value: str, box: Box) -> None:
    """Put a field's value on the line of its label, unless the page itself has it there."""
    left, top, right, bottom = box
    if value in " ".join(word.text for word in content.words if lies_in(word, box)):
        return
    content.words = [word for word in content.words if word.text.strip("_.") or not lies_in(word, box)]
    beside = [word for word in content.words if top - 2 < word.base < bottom + 2]
    label = min(beside, key=lambda word: abs(word.right - left), default=None)
    if name and not any(top - 25 < word.base < bottom + 15 for word in content.words):
        value = f"{name}: {value}"  # the page has no label for it
    base, size = (label.base, label.type.size) if label else (min(bottom - 2, top + 12), 10)
    left = max(left, label.right + 1) if label and label.left < left else left
    content.words.append(Word(value, left, min(right, left + len(value) * size / 2), base, Type(size), " "))
