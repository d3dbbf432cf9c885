"""RTF. The libraries for it run raised, struck and hidden text in with the rest, so this reads its codes."""

import codecs
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO

from lxml import etree  # type: ignore[import-untyped]

from ray_agents.core.errors import UsageError
from ray_agents.documents.blocks import Block
from ray_agents.documents.document import Document, clean
from ray_agents.documents.formats.common import contents, first_heading, own_title
from ray_agents.documents.formats.equations import office_math
from ray_agents.documents.formats.grid import Cell, Grid, table_of
from ray_agents.documents.notation import PLAIN, Format, Run, spelled

MAX_DEPTH = 1000

_TOKEN = re.compile(
    rb"\\([a-zA-Z]+)(-?\d{1,10})? ?|((?:\\'[0-9a-fA-F]{2}|[^\\{}])++)|\\(.)|([{}])", re.DOTALL
)
_ESCAPE = re.compile(rb"\\'(..)|[\r\n]")
_UNSEEN = {
    "colortbl",
    "pict",
    "objdata",
    "fldinst",
    "listtable",
    "listoverridetable",
    "pn",
    "nonshppict",
    "xe",
    "tc",
}
_UNSEEN |= {f"{edge}{page}" for edge in ("header", "footer") for page in ("", "l", "r", "f")} | {
    "info",
    "sp",
    "shprslt",
    "nonesttables",
}
_APART = ("fonttbl", "stylesheet", "title", "footnote")  # groups whose text is not the body's
_CHARACTERS = {
    "tab": "\t",
    "line": "\n",
    "emdash": "—",
    "endash": "–",
    "bullet": "•",
    "lquote": "‘",
    "rquote": "’",
}
_CHARACTERS |= {
    "ldblquote": "“",
    "rdblquote": "”",
    "emspace": " ",
    "enspace": " ",
    "nestcell": " ",
    "nestrow": "; ",
}
_CHARACTERS |= {"~": "\xa0", "_": "-", "\\": "\\", "{": "{", "}": "}"}
_CODE_PAGES = {2: 819, 77: 10000, 128: 932, 129: 949, 134: 936, 136: 950, 161: 1253, 162: 1254, 163: 1258}
_CODE_PAGES |= {177: 1255, 178: 1256, 186: 1257, 204: 1251, 222: 874, 238: 1250}  # by a font's character set


@dataclass
class _State:
    """What a group inherits, and loses at its end."""

    look: Format = PLAIN
    font: int = 0
    style: int = 0
    level: int = 0
    in_table: bool = False
    fallback: int = 1  # characters that follow a Unicode one, for older programs
    target: str = ""  # one of `_APART`, or "unseen"
    math: Any = (
        None  # in an equation, the group's element. RTF spells Word's XML for them, with an "m" in front
    )


@dataclass
class _Reading:
    state: _State = field(default_factory=_State)
    blocks: list[Block] = field(default_factory=list)
    notes: list[Block] = field(default_factory=list)
    runs: dict[str, list[Run]] = field(default_factory=lambda: {name: [] for name in ("", *_APART)})
    fonts: dict[int, str] = field(default_factory=dict)
    styles: dict[int, str] = field(default_factory=dict)
    code_pages: dict[int | None, int] = field(default_factory=lambda: {None: 1252})  # by font
    cells: list[str] = field(default_factory=list)
    edges: list[tuple[int, str]] = field(default_factory=list)  # each cell's right edge, and how it is merged
    rows: list[list[tuple[int, str, str]]] = field(default_factory=list)
    merge: str = ""
    skip: int = 0
    marks: int = 0

    def write(self, text: str) -> None:
        state = self.state
        if state.target in ("fonttbl", "stylesheet"):
            names, key = (self.fonts, state.font) if state.target == "fonttbl" else (self.styles, state.style)
            names[key] = names.get(key, "") + text.rstrip(";")
        elif state.target != "unseen" and state.math is not None:
            state.math.set("val", clean(text))
            etree.SubElement(state.math, "t").text = clean(text)
        elif state.target != "unseen":
            self.runs[state.target].append((text, state.look))

    def write_bytes(self, source: bytes) -> None:
        if self.state.target == "unseen":
            return
        data = _ESCAPE.sub(lambda match: bytes.fromhex((match[1] or b"").decode()), source)
        data, self.skip = data[self.skip :], max(0, self.skip - len(data))
        page, codec = self.code_pages.get(self.state.font, self.code_pages[None]), "cp1252"
        with suppress(LookupError):
            codec = codecs.lookup({10000: "mac_roman"}.get(page, f"cp{page}")).name
        self.write(data.decode(codec, "replace"))

    def take(self, target: str = "") -> str:
        text, self.runs[target] = spelled(self.runs[target]), []
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").strip()

    def end_paragraph(self) -> None:
        self.end_table()
        named = re.fullmatch(r"heading ([1-9])", self.styles.get(self.state.style, "").strip().lower())
        level, text = self.state.level or (int(named[1]) if named else 0), self.take()
        self.blocks.append(Block.heading(text, level) if level else Block(text))
        self.blocks += self.notes
        self.notes = []

    def end_table(self) -> None:
        """RTF has no columns. A cell covers those that its right edge passes."""
        columns = sorted({edge for row in self.rows for edge, _, _ in row})[:1000]
        grid: Grid = []
        for row in self.rows:
            line: list[Cell | None] = []
            for edge, merge, text in row:
                above = (
                    grid[-1][len(line) :] if grid and merge == "clvmrg" else line[-1:] * (merge == "clmrg")
                )
                line += [next(iter(above), Cell(text))] * max(1, sum(c <= edge for c in columns) - len(line))
            grid.append(line)
        self.blocks += [table_of(grid)] if grid else []
        self.rows = []

    def obey(self, word: str, number: int | None) -> None:
        state, on = self.state, number != 0
        if word in _CHARACTERS:
            self.write(_CHARACTERS[word])
        elif word == "title" or (word in _APART and state.target != "unseen"):
            state.target, state.look = word, PLAIN
        elif word in _UNSEEN:
            state.target = "unseen"
        elif word == "mmath" or (state.math is not None and word[0] == "m" and number is None):
            state.math = (
                etree.Element("oMath") if state.math is None else etree.SubElement(state.math, word[1:])
            )
        elif word == "u":
            self.write(chr((number or 32) % 65536))
            self.skip = state.fallback
        elif word == "uc":
            state.fallback = number or 0
        elif word in ("ansicpg", "fcharset") and (
            page := number if word == "ansicpg" else _CODE_PAGES.get(number or 0)
        ):
            self.code_pages[None if word == "ansicpg" else state.font] = page
        elif word == "f":
            state.font, state.look = number or 0, state.look._replace(font=self.fonts.get(number or 0, ""))
        elif word in ("super", "sub", "nosupersub", "up", "dn"):
            state.look = state.look._replace(
                shift=on * {"super": 1, "up": 1, "sub": -1, "dn": -1}.get(word, 0)
            )
        elif word in ("strike", "striked"):
            state.look = state.look._replace(struck=on)
        elif word in ("v", "deleted"):
            state.look = state.look._replace(hidden=on)
        elif word == "plain":
            state.look, state.font = PLAIN, 0
        elif word == "pard":
            state.style, state.level, state.in_table = 0, 0, False
        elif word == "s":
            state.style = number or 0
        elif word == "outlinelevel":
            state.level = ((number or 0) + 1) % 10
        elif word in ("par", "\n", "\r", "page", "sect") and (state.target or state.in_table):
            self.write(" ")
        elif not state.target:
            self._lay_out(word, number or 0)

    def _lay_out(self, word: str, number: int) -> None:
        if word in ("par", "\n", "\r", "page", "sect"):
            self.end_paragraph()
        elif word in ("intbl", "trowd"):
            self.state.in_table = True
            self.edges = [] if word == "trowd" else self.edges
        elif word in ("clvmrg", "clmrg"):
            self.merge = word
        elif word == "cellx":
            self.edges.append((round(number / 50), self.merge))
            self.merge = ""
        elif word == "cell":
            self.cells.append(self.take())
        elif word == "row":
            edges = [*self.edges, *((10**6 + n, "") for n in range(len(self.cells)))]
            self.rows.append([(*edge, text) for edge, text in zip(edges, self.cells, strict=False)])
            self.cells, self.state.in_table = [], False

    def close_group(self, outer: _State) -> None:
        inner, self.state, self.skip = self.state, outer, 0
        if inner.math is not None and outer.math is None:
            self.write(office_math(inner.math.getroottree().getroot()).strip())
        if inner.target == "footnote" != outer.target:
            self.marks += 1
            self.notes.append(Block(f"[^{self.marks}]: {self.take('footnote')}", "note"))
            self.runs[""].append((f"[^{self.marks}]", PLAIN))


def read_rtf(file: BinaryIO, name: str) -> Document:
    data = contents(file, name).strip()
    if not data.startswith(b"{\\rtf"):
        raise UsageError(f"{name} is not RTF: save it again, or give it its true ending.")
    reading, outer, optional, position = _Reading(), list[_State](), False, 0
    while (token := _TOKEN.match(data, position)) and (outer or not position):
        (word, number, text, symbol, brace), position = token.groups(), token.end()
        if brace == b"{":
            if len(outer) == MAX_DEPTH:
                raise UsageError(f"{name} is nested over {MAX_DEPTH:,} deep: save it again.")
            outer.append(replace(reading.state))
        elif brace and len(outer) == 1:
            break
        elif brace:
            reading.close_group(outer.pop())
        elif text:
            reading.write_bytes(text)
        elif word == b"bin":
            position += max(0, int(number or 0))
        elif optional and word not in (
            b"footnote",
            b"shpinst",
            b"moMath",
            b"moMathPara",
        ):  # a group that a program may pass over
            reading.state.target = "unseen"
        else:
            reading.obey((word or symbol).decode("latin-1"), int(number) if number else None)
        optional = symbol == b"*"
    reading.end_paragraph()
    blocks = [block for block in reading.blocks if block.text]
    return Document(blocks, own_title(reading.take("title")) or first_heading(blocks))
