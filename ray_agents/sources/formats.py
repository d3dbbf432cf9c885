"""The text and title of HTML, PDF and DOCX. Each library is slow to import, so that waits for first use."""

import re
import threading
import zipfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from ray_agents.core.errors import UsageError

MAX_HTML_BYTES = 20 * 2**20
MAX_PDF_PAGES = 5000
MAX_DOCX_BYTES = 200 * 2**20  # unpacked

_PDFIUM = threading.Lock()  # it is not thread-safe, even across documents


def html_text(data: bytes, name: str) -> tuple[str, str]:
    import trafilatura

    if len(data) > MAX_HTML_BYTES:
        raise UsageError(f"{name} is over {MAX_HTML_BYTES >> 20} MiB of HTML: split it.")
    tree = trafilatura.load_html(data)
    title = "" if tree is None else tree.findtext(".//title") or ""
    text = trafilatura.extract(tree, include_comments=False, include_tables=True, output_format="markdown")
    return title, text or ""


def pdf_pages(data: bytes, name: str) -> tuple[str, list[str]]:
    import pypdfium2 as pdfium  # type: ignore[import-untyped]

    try:
        with _PDFIUM, closing(pdfium.PdfDocument(data)) as pdf:
            if len(pdf) > MAX_PDF_PAGES:
                raise UsageError(f"{name} has over {MAX_PDF_PAGES:,} pages: split it.")
            return pdf.get_metadata_value("Title"), [_pdf_page(page) for page in pdf]
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise UsageError(f"{name} is encrypted: save a copy without a password.") from None
        raise UsageError(f"{name} is damaged or is not a PDF: export it again.") from None


def _pdf_page(page: Any) -> str:
    with closing(page), closing(page.get_textpage()) as text:
        return str(text.get_text_range())


def docx_text(path: Path) -> tuple[str, str]:
    import docx

    try:
        with zipfile.ZipFile(path) as archive:  # which never unpacks more than a member declares
            size = sum(member.file_size for member in archive.infolist())
        if size <= MAX_DOCX_BYTES:
            document = docx.Document(str(path))
            return document.core_properties.title, "\n\n".join(_docx_blocks(document))
    except OSError:
        raise
    except Exception:  # zip, XML and python-docx each have their own
        raise UsageError(f"{path} is damaged, encrypted or not DOCX: save it again as plain .docx.") from None
    raise UsageError(f"{path} unpacks to over {MAX_DOCX_BYTES >> 20} MiB: split it.")


def _docx_blocks(parent: Any) -> Iterator[str]:
    for block in parent.iter_inner_content():
        if hasattr(block, "rows"):
            rows = ([" ".join(" ".join(_docx_blocks(c)).split()) for c in row.cells] for row in block.rows)
            yield "\n".join(f"| {' | '.join(cells)} |" for cells in rows)
        elif text := block.text.strip():
            heading = re.fullmatch(r"Title|Heading ([1-6])", block.style.name or "")
            yield f"{'#' * int(heading[1] or 1)} {text}" if heading else text
