"""LaTeX sources as they would print. pylatexenc knows the macros; we add what it passes over."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, BinaryIO

from pylatexenc import latex2text, latexwalker, macrospec  # type: ignore[import-untyped]

from ray_agents.documents.blocks import Block
from ray_agents.documents.document import Document, clean
from ray_agents.documents.formats.archive import integer
from ray_agents.documents.formats.common import contents, decode, first_heading, metadata
from ray_agents.documents.formats.grid import Cell, grid_of, table_of
from ray_agents.documents.markdown import markdown_blocks
from ray_agents.documents.notation import grouped, lowered, raised, struck

MAX_BYTES = 2 * 2**20

_SECTIONS = ("chapter", "section", "subsection", "subsubsection", "paragraph")
_TABLES = {"tabular": "[{", "tabular*": "{[{", "tabularx": "{{", "longtable": "[{", "array": "[{"}
_GROUP = r"\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+)\}"
_DEFINITION = re.compile(rf"\\(?:(?:re)?newcommand\*?|def) *\{{?\\([a-zA-Z]+)\}}? *(?:\[(\d)\])? *{_GROUP}")
_SCRIPT = re.compile(rf"(?<!\\)([_^]) *(?:{_GROUP}|(\\[a-zA-Z]+|[^\s\\{{}}]))")
_MATH = re.compile(
    r"(?<!\\)\$\$?.+?(?<!\\)\$|\\[(\[](?:(?!\\[(\[]).)+?\\[)\]]"
    r"|\\begin\{(equation|align|gather|multline)\*?\}.+?\\end\{\1",
    re.DOTALL,
)
_CODE = re.compile(r"\\begin\{(verbatim|lstlisting|minted)\}[^\n]*\n(.*?)\\end\{\1\}", re.DOTALL)
_UNPRINTED = re.compile(
    r"(?<!\\)%.*\n?[ \t]*|(?s:\\iffalse\b.*?\\(?:fi|else)\b|\\begin\{comment\}.*?\\end\{comment\})"
)
_SPAN = re.compile(r"\s*\x01(\d+),(\d+)\x01")  # how a merged cell's size gets from its macro to its table
_LINE, _CELL, _ROW, _ITEM = "\u2028", "\x02", "\x03", "\x04"

logging.getLogger("pylatexenc").setLevel(logging.ERROR)


def read_latex(file: BinaryIO, name: str) -> Document:
    source, code = clean(decode(contents(file, name, MAX_BYTES), name)), list[str]()

    def set_aside(match: re.Match[str]) -> str:
        code.append(Block.code(match[2]).text)
        return f"\n\n\x05{len(code) - 1}\n\n"

    source = _with_own_macros(_UNPRINTED.sub("", _CODE.sub(set_aside, source)))
    source = _MATH.sub(lambda math: _scripts(math[0]), source)
    printer = _Printer()
    said = {key: printer.print(text) for key, text in re.findall(rf"\\(title|author|date){_GROUP}", source)}
    body = source.partition(r"\begin{document}")[2].partition(r"\end{document}")[0] or source
    text = re.sub(r"\x05(\d+)", lambda mark: code[int(mark[1])], printer.print(body))
    blocks = [
        Block(said.get("title", "")),
        *markdown_blocks(text),
        *printer.notes,
    ]
    return Document(
        blocks, said.get("title") or first_heading(blocks[1:]), metadata(said.get("date"), said.get("author"))
    )


def _with_own_macros(source: str) -> str:
    """Authors keep their results in macros, as in \\newcommand{\\accuracy}{94.2}."""
    definitions, source = _DEFINITION.findall(source)[:500], _DEFINITION.sub("", source)
    for macro, arguments, meaning in reversed(definitions):

        def expand(use: re.Match[str], meaning: str = meaning) -> str:
            return re.sub(r"#([1-9])", lambda n: "".join(use.groups()[int(n[1]) - 1 :][:1]), meaning)

        use = rf"\\{macro}(?![a-zA-Z])" + _GROUP * int(arguments or 0)
        if source.count(f"\\{macro}") * len(meaning) * 9 + len(source) < 4 * MAX_BYTES:
            source = re.sub(use, expand, source)
    return source


def _scripts(math: str) -> str:
    def macro(match: re.Match[str]) -> str:
        kind, term = "super" if match[1] == "^" else "sub", _scripts(match[2] or "") or match[3] or ""
        return rf"\text{kind}script{{{term}}}"

    return _SCRIPT.sub(macro, math)


class _Printer:
    def __init__(self) -> None:
        self.notes: list[Block] = []
        self._numbers: Counter[int] = Counter()
        self._parser, self._texts = (
            latexwalker.get_default_latex_context_db(),
            latex2text.get_default_latex_context_db(),
        )
        macros: dict[str, tuple[str, Callable[..., str]]] = {
            **dict.fromkeys(
                ("frac", "dfrac", "tfrac", "nicefrac", "sfrac"),
                ("{{", lambda a, b: f" {grouped(a)}/{grouped(b)}"),
            ),
            **dict.fromkeys(("sout", "st", "cancel", "xout"), ("{", struck)),
            **dict.fromkeys(("SI", "qty"), ("[{{", lambda _, a, b: f"{a} {b}")),
            **dict.fromkeys(
                ("label", "phantom", "title", "author", "date", "index", "cline"), ("{", lambda _: "")
            ),
            **dict.fromkeys(
                ("cite", "citep", "citet", "ref", "eqref", "cref", "autoref"),
                ("*[[{", lambda *a: f"[{a[-1]}]"),
            ),
            **dict.fromkeys(("input", "include"), ("{", lambda a: f"[{a}]")),
            **dict.fromkeys(("texttt", "textsf", "mbox", "num", "si", "unit"), ("{", str)),
            **{name: ("*[{", self._section(level)) for level, name in enumerate(_SECTIONS)},
            "textsuperscript": ("{", lambda a: a.replace("∘", "°") if a == "∘" else raised(a)),
            "textsubscript": ("{", lowered),
            "footnote": ("[{", self._footnote),
            "caption": ("*[{", lambda *a: f"\n\n{a[-1]}\n\n"),
            "href": ("{{", lambda _, text: text),
            "multicolumn": ("{{{", lambda n, _, text: f"\x01{integer(n, 1)},1\x01{_SPAN.sub('', text)}"),
            "multirow": ("[{{{", lambda _, n, __, text: f"\x01{1},{max(1, integer(n))}\x01{text}"),
            "item": ("[", lambda label: f"{_ITEM}{label and _CELL + label} "),
            "\\": ("*[", lambda *_: _ROW),
            "maketitle": ("", str),
            "today": ("", str),
        }
        environments = {
            **dict.fromkeys(_TABLES, _table),
            "enumerate": lambda t: _items(t, (f"{n}." for n in count(1))),
        }
        environments |= dict.fromkeys(
            ("itemize", "description"), lambda text: _items(text, iter(lambda: "-", None))
        )
        self._parser.add_context_category(
            "ours",
            [macrospec.MacroSpec(name, arguments) for name, (arguments, _) in macros.items()],
            [macrospec.EnvironmentSpec(name, _TABLES.get(name, "[")) for name in environments],
            prepend=True,
        )
        self._texts.add_context_category(
            "ours",
            [
                latex2text.MacroTextSpec(name, _of_arguments(write, len(a)))
                for name, (a, write) in macros.items()
            ],
            [latex2text.EnvironmentTextSpec(name, _of_body(write)) for name, write in environments.items()],
            [latex2text.SpecialsTextSpec("&", _CELL)],
            prepend=True,
        )

    def print(self, source: str) -> str:
        source = re.sub(r"\\cmidrule(?:\(\w*\))?\{[^}]*\}", "", source)
        nodes = latexwalker.LatexWalker(source, self._parser, tolerant_parsing=True).get_latex_nodes()[0]
        text = latex2text.LatexNodes2Text(
            self._texts, strict_latex_spaces="based-on-source"
        ).nodelist_to_text(nodes)
        text = _SPAN.sub("", text).replace(_ROW, _LINE).replace(_CELL, " ").replace(_ITEM, f"{_LINE}-")
        paragraphs = (paragraph.split(_LINE) for paragraph in re.split(r"\n[ \t]*\n", text))
        texts = ("\n".join(filter(None, (" ".join(line.split()) for line in lines))) for lines in paragraphs)
        return "\n\n".join(filter(None, texts))

    def _section(self, level: int) -> Callable[..., str]:
        def write(star: str, _: str, words: str) -> str:
            if not star and level < 4:
                self._numbers = Counter({n: c for n, c in self._numbers.items() if n <= level}) + Counter(
                    [level]
                )
                words = f"{'.'.join(str(c) for _, c in sorted(self._numbers.items()))} {words}"
            return f"\n\n{Block.heading(words, level + (0 in self._numbers)).text}\n\n"

        return write

    def _footnote(self, _: str, text: str) -> str:
        mark = f"[^{len(self.notes) + 1}]"
        self.notes.append(Block(f"{mark}: {' '.join(text.split())}", "note"))
        return mark


def _of_arguments(write: Callable[..., str], wanted: int) -> Callable[..., str]:
    def replacement(node: Any, l2tobj: Any) -> str:  # pylatexenc goes by these names
        given = [*(node.nodeargd.argnlist if node.nodeargd else ()), *[None] * wanted][:wanted]
        return write(
            *(l2tobj.nodelist_to_text(getattr(a, "nodelist", [a])).strip() if a else "" for a in given)
        )

    return replacement


def _of_body(write: Callable[[str], str]) -> Callable[..., str]:
    return lambda node, l2tobj: f"\n\n{write(l2tobj.nodelist_to_text(node.nodelist))}\n\n"


def _items(text: str, labels: Iterator[str]) -> str:
    items = (
        item[1:] if item.startswith(_CELL) else f"{next(labels)} {item}" for item in text.split(_ITEM)[1:]
    )
    return _LINE.join(re.sub(r"\s*\n\s*\n\s*", _LINE, item.strip()) for item in items)


def _table(text: str) -> str:
    """A cell that spans rows has empty cells below it, which HTML's way of counting has not."""
    grid = grid_of(
        [
            Cell(_SPAN.sub("", cell), int(span[1]) if (span := _SPAN.match(cell)) else 1)
            for cell in row.split(_CELL)
        ]
        for row in text.split(_ROW)
    )
    for n, row in enumerate(text.split(_ROW)):
        for source, cell in zip(row.split(_CELL), dict.fromkeys(grid[n]), strict=False):
            column, span = grid[n].index(cell), _SPAN.match(source)
            for below in grid[n + 1 : n + int(span[2])] if span else ():
                below[column : column + 1] = [cell] * (column < len(below))
    return table_of(grid).text.replace("\n", _LINE)
