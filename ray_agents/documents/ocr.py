"""Words in pictures, read by RapidOCR if the `ocr` extra is installed. Its models come with the package."""

import re
import threading
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from itertools import groupby
from statistics import median
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from ray_agents.documents.layout.lines import Word

INSTALL = "pip install 'ray-agents[ocr]'"
PIXELS = 2000  # along the longer side of a page
_SURE = 0.85  # the mean score at which no other way up is tried
_LOCK = threading.Lock()


class _Piece(NamedTuple):
    text: str
    score: float
    corners: list[list[float]]  # clockwise from the top left


@cache
def is_installed() -> bool:
    return all(map(find_spec, ("rapidocr", "onnxruntime")))


def unread_warning(name: str, pages: list[int], too_many: bool) -> str:
    if is_installed() and too_many:
        return f"{name} has more scans than are read from the web ({page_list(pages)}): save it as a file."
    if is_installed():
        return f"{name} has pages of pictures in which OCR found no text ({page_list(pages)})."
    return f"{name} has scanned pages or pictures that were not read ({page_list(pages)}). For OCR: {INSTALL}"


def page_list(pages: list[int]) -> str:
    """As in "pages 2–4, 9"."""
    runs = [[page for _, page in run] for _, run in groupby(enumerate(pages), lambda pair: pair[1] - pair[0])]
    listed = ", ".join(f"{run[0]}–{run[-1]}" if run[1:] else str(run[0]) for run in runs)
    return f"page{'s' * (len(pages) > 1)} {listed}"


def words_in(picture: Any, scale: float = 1, left: float = 0, top: float = 0) -> list["Word"]:
    """Each run of text in a Pillow image. Positions are pixels times `scale`, from `left` and `top`."""
    from ray_agents.documents.layout.lines import Type, Word

    found = [piece for piece in _upright(picture.convert("RGB")) if piece.score > 0.5 and piece.text.strip()]
    if not found:
        return []
    boxes = [[(x * scale, y * scale) for x, y in piece.corners] for piece in found]
    long = [box for box in boxes if box[1][0] - box[0][0] > 5 * (box[3][1] - box[0][1])]
    skew = median([(box[1][1] - box[0][1]) / (box[1][0] - box[0][0] or 1) for box in long] or [0])
    usual = median(box[3][1] - box[0][1] for box in boxes)
    words = []
    for piece, (upper, end, _, lower) in zip(found, boxes, strict=True):
        height = lower[1] - upper[1]
        size = 0.75 * (height if height > 1.45 * usual else usual)  # a box's height says little of the type
        base = (upper[1] + lower[1]) / 2 - skew * upper[0] + 0.3 * size
        words.append(Word(piece.text.strip(), left + upper[0], left + end[0], top + base, Type(size), " "))
    return words


def _upright(picture: Any) -> list[_Piece]:
    """A page may have been scanned on its side or upside down, and then reads badly."""
    best: tuple[float, list[_Piece]] = (-1, [])
    for angle in (0, 180, 270, 90):
        with _LOCK:
            found = _engine()(picture.rotate(angle, expand=True), return_word_box=True)
        if not getattr(found, "txts", None):
            break
        pieces = list(_pieces(found))
        lying = [
            p.score
            for p in pieces
            if p.corners[1][0] - p.corners[0][0] > (p.corners[3][1] - p.corners[0][1]) / 3
        ]
        best = max(best, (sum(lying) / len(pieces), pieces), key=lambda tried: tried[0])
        if best[0] > _SURE:
            break
    return best[1]


def _pieces(found: Any) -> Iterator[_Piece]:
    """Figures in one box may be of several columns, so each gets its own."""
    for text, score, box, words in zip(
        found.txts, found.scores, found.boxes, found.word_results, strict=False
    ):
        (_, top), _, _, (_, bottom) = corners = box.tolist()
        if re.search(r"[^\W\d]{2}", text) or [word for word, *_ in words] != text.split() or len(words) < 2:
            yield _Piece(text, score, corners)
            continue
        for word, _, ((left, _), (right, _), *_) in words:
            yield _Piece(word, score, [[left, top], [right, top], [right, bottom], [left, bottom]])


@cache
def _engine() -> Any:
    from rapidocr import RapidOCR

    return RapidOCR(params={"Global.log_level": "error", "Global.use_cls": False, "Global.text_score": 0})
