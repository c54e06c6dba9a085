"""What lies on top of a PDF page: values typed into form fields, ticked boxes, typed notes and strike-outs."""

from collections.abc import Callable, Iterator
from ctypes import POINTER, cast, create_string_buffer
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from workflows.documents.formats.pdf.geometry import Bounds
from workflows.documents.formats.typography import checkbox

_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_PASSWORD = 1 << 13


class Annotations:
    def __init__(self, page: pdfium.PdfPage) -> None:
        self.texts: list[tuple[str, Bounds]] = []
        self.struck: list[Bounds] = []
        for index in range(raw.FPDFPage_GetAnnotCount(page)):
            annotation = raw.FPDFPage_GetAnnot(page, index)
            try:
                if annotation and not raw.FPDFAnnot_GetFlags(annotation) & _UNSEEN:
                    self._add(annotation, page.formenv)
            finally:
                raw.FPDFPage_CloseAnnot(annotation)

    def _add(self, annotation: Any, form: Any) -> None:
        kind, text = raw.FPDFAnnot_GetSubtype(annotation), ""
        if kind == raw.FPDF_ANNOT_STRIKEOUT:
            self.struck += list(_marked(annotation)) or [_bounds(annotation)]
        elif kind == raw.FPDF_ANNOT_FREETEXT:
            text = _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
        elif kind == raw.FPDF_ANNOT_WIDGET:
            text = _field_text(annotation, form)
        left, bottom, right, top = bounds = _bounds(annotation)
        if text.strip() and left < right and bottom < top:
            self.texts.append((" ".join(text.split()), bounds))


def _field_text(widget: Any, form: Any) -> str:
    kind = raw.FPDFAnnot_GetFormFieldType(form, widget) if form else -1
    state = _string(raw.FPDFAnnot_GetStringValue, widget, b"AS")
    if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON) or (kind < 0 and state):
        value = state or _string(raw.FPDFAnnot_GetFormFieldValue, form, widget)
        return checkbox(value not in ("", "Off"))
    if kind < 0:  # Joining PDFs often loses the list of fields, and keeps their values.
        return _string(raw.FPDFAnnot_GetStringValue, widget, b"V")
    if kind == raw.FPDF_FORMFIELD_TEXTFIELD and raw.FPDFAnnot_GetFormFieldFlags(form, widget) & _PASSWORD:
        return ""
    options = range(max(raw.FPDFAnnot_GetOptionCount(form, widget), 0))
    chosen = [at for at in options if raw.FPDFAnnot_IsOptionSelected(form, widget, at)]
    labels = ", ".join(_string(raw.FPDFAnnot_GetOptionLabel, form, widget, at) for at in chosen)
    return labels or _string(raw.FPDFAnnot_GetFormFieldValue, form, widget)


def _string(getter: Callable[..., int], *arguments: Any) -> str:
    buffer = create_string_buffer(getter(*arguments, None, 0))
    getter(*arguments, cast(buffer, POINTER(raw.FPDF_WCHAR)), len(buffer))
    return buffer.raw[:-2].decode("utf-16-le", "replace")


def _bounds(annotation: Any) -> Bounds:
    raw.FPDFAnnot_GetRect(annotation, box := raw.FS_RECTF())
    return min(box.left, box.right), min(box.bottom, box.top), max(box.left, box.right), max(box.bottom, box.top)


def _marked(annotation: Any) -> Iterator[Bounds]:
    for index in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        raw.FPDFAnnot_GetAttachmentPoints(annotation, index, quad := raw.FS_QUADPOINTSF())
        xs, ys = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)
        yield min(xs), min(ys), max(xs), max(ys)
