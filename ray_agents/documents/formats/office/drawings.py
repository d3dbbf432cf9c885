"""The text of shapes, charts and diagrams, which Word and PowerPoint store alike."""

from collections.abc import Iterator
from typing import Any

from ray_agents.documents.blocks import Block
from ray_agents.documents.formats.archive import attribute, integer, local_name
from ray_agents.documents.formats.equations import office_math
from ray_agents.documents.formats.office.numbers import displayed
from ray_agents.documents.formats.office.package import related_xml
from ray_agents.documents.notation import PLAIN, Format, Run, in_font, spelled


def paragraph_text(paragraph: Any) -> str:
    return spelled(_runs(paragraph)).strip()


def _runs(parent: Any) -> Iterator[Run]:
    for child in parent:
        name = local_name(child)
        if name in ("r", "fld"):
            look, text = child.find("{*}rPr"), child.findtext("{*}t") or ""
            symbols = attribute(child.find("{*}rPr/{*}sym"), "typeface")
            text = "".join(in_font(c, symbols) if "\uf000" <= c <= "\uf0ff" else c for c in text)
            shift = integer(attribute(look, "baseline").rstrip("%"))
            crossed = attribute(look, "strike", "noStrike") != "noStrike"
            font = attribute(child.find("{*}rPr/{*}latin"), "typeface")
            yield text, Format((shift > 0) - (shift < 0), crossed, font=font)
        elif name == "br":
            yield "\n", PLAIN
        elif name in ("oMath", "oMathPara"):
            yield office_math(child).strip(), PLAIN
        elif name != "Fallback":
            yield from _runs(child)


def graphic_blocks(frame: Any, part: Any) -> Iterator[Block]:
    """A chart as the table of its values, and a diagram as a list."""
    for link in frame.iter("{*}chart"):
        if (chart := related_xml(part, attribute(link, "id"))) is not None:
            yield from _chart(chart)
    for link in frame.iter("{*}relIds"):
        if (diagram := related_xml(part, attribute(link, "dm"))) is not None:
            points = filter(None, map(paragraph_text, diagram.iter("{*}p")))
            yield Block("\n".join(f"- {point}" for point in points), "list")


def _chart(chart: Any) -> Iterator[Block]:
    titles = [" ".join(map(paragraph_text, title.iter("{*}p"))) for title in chart.iter("{*}title")]
    yield Block(f"Chart: {'; '.join(filter(None, titles))}".removesuffix(": "))
    series = list(chart.iter("{*}ser"))
    rows: dict[tuple[int, str], list[str]] = {}
    for column, one in enumerate(series):
        labels = _points(one, "cat", "xVal")
        for index, value in _points(one, "val", "yVal").items():
            rows.setdefault((index, labels.get(index, str(index + 1))), [""] * len(series))[column] = value
    names = [one.findtext("{*}tx//{*}v") or "" for one in series]
    yield Block.table([["", *names], *([label, *values] for (_, label), values in rows.items())], 1)


def _points(series: Any, *names: str) -> dict[int, str]:
    points: dict[int, str] = {}
    for data in (child for child in series if local_name(child) in names):
        code = data.findtext(".//{*}formatCode")
        for point in data.iter("{*}pt"):
            value = point.findtext("{*}v") or ""
            numeric = local_name(point.getparent()) in ("numCache", "numLit") and value[-1:].isdigit()
            points.setdefault(integer(point.get("idx")), displayed(float(value), code) if numeric else value)
    return points
