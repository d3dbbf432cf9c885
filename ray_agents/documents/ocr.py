"""Words in pictures, read by RapidOCR if the `ocr` extra is installed. Its models come with the package."""

import threading
from functools import cache
from importlib.util import find_spec
from itertools import groupby
from statistics import median
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ray_agents.documents.layout.lines import Word

INSTALL = "pip install 'ray-agents[ocr]'"
PIXELS = 2000  # along the longer side of a page
_LOCK = threading.Lock()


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

    with _LOCK:
        found = _engine()(picture.convert("RGB"))
    if not found.txts:
        return []
    boxes = [(corners * scale).tolist() for corners in found.boxes]  # clockwise from the top left
    if (
        sum(box[3][1] - box[0][1] > 2 * (box[1][0] - box[0][0]) for box in boxes) > len(boxes) / 2
        and picture.info.get("turned") is None
    ):
        turned = picture.rotate(-90, expand=True)  # scanned on its side
        turned.info["turned"] = True
        return words_in(turned, scale, left, top)
    long = [box for box in boxes if box[1][0] - box[0][0] > 5 * (box[3][1] - box[0][1])]
    skew = median([(box[1][1] - box[0][1]) / (box[1][0] - box[0][0] or 1) for box in long] or [0])
    usual = median(box[3][1] - box[0][1] for box in boxes)
    words = []
    for text, (upper, end, _, lower) in zip(found.txts, boxes, strict=True):
        height = lower[1] - upper[1]
        size = 0.75 * (height if height > 1.45 * usual else usual)  # a box's height says little of the type
        base = (upper[1] + lower[1]) / 2 - skew * upper[0] + 0.3 * size
        words.append(Word(text.strip(), left + upper[0], left + end[0], top + base, Type(size), " "))
    return [word for word in words if word.text]


@cache
def _engine() -> Any:
    from rapidocr import RapidOCR

    return RapidOCR(params={"Global.log_level": "error"})
