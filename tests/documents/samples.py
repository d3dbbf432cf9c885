"""Small files in the binary formats, made on the spot."""

import io

import docx


def pdf(*pages, title="", bookmark="", trailer=""):
    """Each page is its lines of text. `bookmark` adds an outline with that one entry."""
    kids = " ".join(f"{7 + 2 * n} 0 R" for n in range(len(pages)))
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{'/Outlines 5 0 R' if bookmark else ''}>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}/MediaBox[0 0 900 800]>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
        f"<</Title({title})>>",
        "<</First 6 0 R/Last 6 0 R/Count 1>>",
        f"<</Title({bookmark})/Parent 5 0 R>>",
    ]
    for text in pages:
        stream = (
            "BT /F1 12 Tf 14 TL 50 700 Td " + "".join(f"({line}) ' " for line in text.splitlines()) + "ET"
        )
        resources = "/Resources<</Font<</F1 3 0 R>>>>"
        objects.append(f"<</Type/Page/Parent 2 0 R{resources}/Contents {len(objects) + 2} 0 R>>")
        objects.append(f"<</Length {len(stream)}>>stream\n{stream}\nendstream")
    body = "".join(f"{n} 0 obj\n{source}\nendobj\n" for n, source in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R/Info 4 0 R{trailer}>>\n%%EOF".encode()


def locked_pdf():
    secret = f"<{'ab' * 32}>"
    return pdf(
        "Hidden.", trailer=f"/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O{secret}/U{secret}>>"
    )


def word(*paragraphs, edit=None):
    document = docx.Document()
    document.core_properties.title = ""
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    if edit:
        edit(document)
    document.save(out := io.BytesIO())
    return out.getvalue()
