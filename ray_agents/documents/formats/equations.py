"""MathML and Word's equations on one line, as people type them: (a+b)/2, x², √(n)."""

from typing import Any

from ray_agents.documents.formats.archive import local_name
from ray_agents.documents.notation import grouped, lowered, raised


def mathml(element: Any) -> str:
    name = local_name(element)
    if name in ("annotation", "annotation-xml", "mphantom", ""):
        return ""
    if name in ("mi", "mn", "mo", "mtext", "ms"):
        text = " ".join("".join(element.itertext()).split()).strip("\u2061\u2062\u2063\u2064")
        return f" {text} " if len(text) > 1 and text[0].isalpha() else text
    parts = [mathml(child) for child in element if local_name(child)]
    base, first, second = (part.strip() for part in [*parts, "", "", ""][:3])
    match name:
        case "mfrac":
            return _fraction(base, first, element.get("linethickness", "").rstrip("ptxem") != "0")
        case "msup" | "mover":
            return _scripts(base, "", first)
        case "msub" | "munder":
            return _scripts(base, first, "")
        case "msubsup" | "munderover":
            return _scripts(base, first, second)
        case "msqrt":
            return _root(_row(parts), "")
        case "mroot":
            return _root(base, first)
        case "mfenced":
            return f"{element.get('open', '(')}{', '.join(parts)}{element.get('close', ')')}"
        case "mtable" | "mtr" | "mmultiscripts":
            return ("; " if name == "mtable" else ", ").join(filter(None, parts))
        case "menclose" if "strike" in element.get("notation", ""):
            return f"~~{_row(parts)}~~"
    return _row([(element.text or "").strip(), *parts])


def office_math(element: Any) -> str:
    name = local_name(element)
    if name == "t":
        return element.text or ""
    if name.endswith("Pr") or name in ("del", "moveFrom"):
        return ""
    parts = [(local_name(child), office_math(child)) for child in element]
    part, terms = dict(parts), [text for kind, text in parts if kind in ("e", "mr", "oMath")]
    said = {
        local_name(s): next(iter(s.attrib.values()), "")
        for p in element
        if local_name(p).endswith("Pr")
        for s in p
    }
    base, below, above = part.get("e", ""), part.get("sub", ""), part.get("sup", "")
    match name:
        case "f":
            return _fraction(part.get("num", ""), part.get("den", ""), said.get("type") != "noBar")
        case "sSup" | "sSub" | "sSubSup":
            return _scripts(base, below, above)
        case "sPre":
            return lowered(below) + raised(above) + base
        case "rad":
            return _root(base, part.get("deg", ""))
        case "nary":
            return f"{_scripts(said.get('chr', '∫'), below, above)} {base}"
        case "d":
            return said.get("begChr", "(") + said.get("sepChr", "|").join(terms) + said.get("endChr", ")")
        case "func":
            return f" {part.get('fName', '')} {base}"
        case "limLow" | "limUpp":
            return base + (lowered if name == "limLow" else raised)(part.get("lim", ""))
        case "acc" | "bar":
            return base + said.get("chr", "\u0302" if name == "acc" else "\u0305")
        case "m" | "mr" | "eqArr" | "oMathPara":
            return (", " if name == "mr" else "; ").join(terms)
    return _row([text for _, text in parts])


def _row(parts: list[str]) -> str:
    """Two and a half is "2 1/2", and a fraction's denominator must not take in what follows."""
    parts = [part for part in parts if part]
    text = ""
    for n, part in enumerate(parts):
        if part.startswith("\t"):
            beside = len(parts) > n + 1 and (parts[n + 1][0].isalnum() or parts[n + 1][0] in "(√\t")
            part = f"({part.strip()})" if beside else part.strip()
        text += " " * (text[-1:].isdigit() and part[0].isdigit() and "/" in part) + part
    return " ".join(text.split())


def _fraction(top: str, bottom: str, bar: bool) -> str:
    """The tab tells `_row` that this is a fraction."""
    return f"\t{grouped(top.strip())}/{grouped(bottom.strip())}" if bar else f"{top}; {bottom}"


def _scripts(base: str, below: str, above: str) -> str:
    base = grouped(base.strip()) if any(sign in base.strip()[1:] for sign in "+-−/ ") else base.strip()
    text = base + lowered(below) + raised(above)
    return text + " " * (text != base and text[-1].isascii() and text[-1].isalnum())


def _root(term: str, degree: str) -> str:
    return f"{raised(degree)}√({term.strip()})"
