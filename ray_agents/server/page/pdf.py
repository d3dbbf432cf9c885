"""A PDF's page as a picture, with the places on it of the words that support a statement."""

import base64
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import closing
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import pypdfium2 as pdfium  # type: ignore[import-untyped]

from ray_agents.documents.formats.pdf import PDFIUM
from ray_agents.server.page import Json

PIXELS = 1800  # along the longer side
ENOUGH = 0.6  # of a line's words. With fewer, they are a chance likeness and are not marked

# Scripts without spaces are matched sign by sign.
_WORD = re.compile(r"[\u2e80-\ud7ff]|[^\W_\u2e80-\ud7ff]+")

Box = tuple[float, float, float, float]  # left, bottom, right, top


def picture(path: Path, number: int, quote: str = "", span: str = "") -> Json | None:
    """Each mark is a left, top, width and height, as shares of the picture. None if there is no such page."""
    try:
        with PDFIUM, closing(pdfium.PdfDocument(path)) as pdf:
            pdf.init_forms()
            with closing(pdf[number - 1]) as page:
                bitmap = page.render(PIXELS / max(*page.get_size(), 1))
                marks = [_shares(box, bitmap, page) for box in _boxes(page.get_textpage(), quote, span)]
                image, pages = bitmap.to_pil().copy(), len(pdf)
    except (pdfium.PdfiumError, OSError):
        return None
    image.save(data := io.BytesIO(), "WEBP", quality=70, method=1)
    source = f"data:image/webp;base64,{base64.b64encode(data.getvalue()).decode()}"
    size = {"width": image.width, "height": image.height}
    return {"number": number, "pages": pages, "image": source, "marks": marks} | size


def _boxes(textpage: Any, quote: str, span: str) -> Iterator[Box]:
    codes = (pdfium.raw.FPDFText_GetUnicode(textpage, i) for i in range(textpage.count_chars()))
    found = [*_WORD.finditer("".join(chr(code) if code < 0x110000 else " " for code in codes))]
    printed = [_plain(match[0]) for match in found]
    # The whole quote is laid against the page first, so that a line that occurs twice gets its own place.
    in_quote = _align(_words(quote), printed)
    for line in span.splitlines():
        words, start = _words(line), quote.find(line)
        first = len(_words(quote[:start]))
        places = [in_quote[i] for i in range(first, first + len(words)) if i in in_quote and start >= 0]
        if len(places) < len(words):
            places = max(places, [*_align(words, printed).values()], key=len)
        if len(places) >= ENOUGH * len(words):
            characters = (i for place in places for i in range(*found[place].span()))
            yield from _joined([textpage.get_charbox(i, loose=True) for i in characters])


def _words(text: str) -> list[str]:
    return [*map(_plain, _WORD.findall(text))]


def _plain(word: str) -> str:
    return unicodedata.normalize("NFKC", word).casefold()


def _align(words: Sequence[str], printed: Sequence[str]) -> dict[int, int]:
    """The place among `printed` of each word that has one."""
    blocks = SequenceMatcher(None, words, printed, autojunk=False).get_matching_blocks()
    return {block.a + i: block.b + i for block in blocks for i in range(block.size)}


def _joined(boxes: Sequence[Box]) -> list[Box]:
    """One box for each run of characters on a line."""
    lines: list[Box] = []
    for left, bottom, right, top in boxes:
        if lines and (last := lines[-1])[1] < (bottom + top) / 2 < last[3]:
            lines[-1] = min(last[0], left), min(last[1], bottom), max(last[2], right), max(last[3], top)
        else:
            lines.append((left, bottom, right, top))
    return lines


def _shares(box: Box, bitmap: Any, page: Any) -> list[float]:
    place = bitmap.get_posconv(page).to_bitmap  # which knows how the page is cropped and turned
    (left, right), (top, bottom) = map(sorted, zip(place(*box[:2]), place(*box[2:]), strict=True))
    width, height = bitmap.width, bitmap.height
    return [
        round(n, 4) for n in (left / width, top / height, (right - left) / width, (bottom - top) / height)
    ]
