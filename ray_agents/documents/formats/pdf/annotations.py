"""What lies on top of a page: the values of a form, typed-in text, comments and strike-outs."""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pypdfium2.raw as raw  # type: ignore[import-untyped]

from ray_agents.documents.formats.pdf.words import Box
from ray_agents.documents.notation import checkbox

_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_SILENT = (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP)


@dataclass
class Annotations:
    values: list[tuple[str, str, Box]] = field(default_factory=list)  # each after its field's name
    comments: list[str] = field(default_factory=list)
    strikes: list[Box] = field(default_factory=list)


def annotations(page: Any, form: Any) -> Annotations:
    found = Annotations()
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        mark = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetSubtype(mark)
        if kind not in _SILENT and not raw.FPDFAnnot_GetFlags(mark) & _UNSEEN:
            raw.FPDFAnnot_GetRect(mark, rect := raw.FS_RECTF())
            box = (rect.left, rect.bottom, rect.right, rect.top)
            said = _string(raw.FPDFAnnot_GetStringValue, mark, b"Contents")
            if kind == raw.FPDF_ANNOT_WIDGET:
                names = (_string(raw.FPDFAnnot_GetStringValue, mark, key) for key in (b"TU", b"T"))
                found.values.append((next(filter(None, names), ""), _value(form, mark), box))
            elif kind == raw.FPDF_ANNOT_FREETEXT:
                found.values.append(("", said, box))
            elif kind == raw.FPDF_ANNOT_STRIKEOUT:
                found.strikes += _strikes(mark, box)
            elif said:
                found.comments.append(said)
        raw.FPDFPage_CloseAnnot(mark)
    return found


def _value(form: Any, widget: Any) -> str:
    kind = raw.FPDFAnnot_GetFormFieldType(form, widget)
    if kind < 0:  # a field that the form does not list
        return _string(raw.FPDFAnnot_GetStringValue, widget, b"V")
    if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
        state = _string(raw.FPDFAnnot_GetStringValue, widget, b"AS")
        return checkbox(state != "Off" if state else raw.FPDFAnnot_IsChecked(form, widget))
    if kind in (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX):
        options = range(raw.FPDFAnnot_GetOptionCount(form, widget))
        if chosen := [n for n in options if raw.FPDFAnnot_IsOptionSelected(form, widget, n)]:
            return ", ".join(_string(raw.FPDFAnnot_GetOptionLabel, form, widget, n) for n in chosen)
    elif kind != raw.FPDF_FORMFIELD_TEXTFIELD:
        return ""
    secret = raw.FPDFAnnot_GetFormFieldFlags(form, widget) & raw.FPDF_FORMFLAG_TEXT_PASSWORD
    return "" if secret else _string(raw.FPDFAnnot_GetFormFieldValue, form, widget)


def _strikes(mark: Any, whole: Box) -> list[Box]:
    boxes = []
    for index in range(raw.FPDFAnnot_CountAttachmentPoints(mark)):
        raw.FPDFAnnot_GetAttachmentPoints(mark, index, q := raw.FS_QUADPOINTSF())
        xs, ys = (q.x1, q.x2, q.x3, q.x4), (q.y1, q.y2, q.y3, q.y4)
        boxes.append((min(xs), min(ys), max(xs), max(ys)))
    return boxes or [whole]


def _string(getter: Callable[..., int], *arguments: Any) -> str:
    size = getter(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(size)
    getter(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return " ".join(buffer.raw[:-2].decode("utf-16-le", "replace").split())
