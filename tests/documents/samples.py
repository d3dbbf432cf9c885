"""Small files in the binary formats, made on the spot."""

import io
import zipfile

import docx
import openpyxl
import pptx
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from ray_agents.documents.readers import read_bytes

FONTS = {"F": "Helvetica", "B": "Helvetica-Bold", "S": "Symbol", "C": "Courier"}
PICTURE = "BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 80> EI"


def read(name, content):
    (document,) = read_bytes(content if isinstance(content, bytes) else content.encode(), f"file:///{name}")
    return document


def at(x, y, text, size=10, font="F"):
    """What draws one piece of text on a PDF's page."""
    escaped = text.replace("(", r"\(").replace(")", r"\)")
    return f"BT /{font} {size} Tf {x} {y} Td ({escaped}) Tj ET\n"


def drawn(*pages, title="", bookmark="", trailer="", page="", catalog="", more=()):
    """Each page is its drawing. `page` and `catalog` add entries, and `more` objects, from number 6."""
    first = 6 + len(more)
    kids = " ".join(f"{first + 2 * n} 0 R" for n in range(len(pages)))
    fonts = "".join(f"/{key}<</Type/Font/Subtype/Type1/BaseFont/{name}>>" for key, name in FONTS.items())
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{'/Outlines 4 0 R' if bookmark else ''}{catalog}>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}/MediaBox[0"
        f" 0 600 800]/Resources<</Font<<{fonts}>>>>>>",
        f"<</Title({title})>>",
        "<</First 5 0 R/Last 5 0 R/Count 1>>",
        f"<</Title({bookmark})/Parent 4 0 R>>",
        *more,
    ]
    for stream in pages:
        objects.append(f"<</Type/Page/Parent 2 0 R{page}/Contents {len(objects) + 2} 0 R>>")
        objects.append(f"<</Length {len(stream)}>>stream\n{stream}\nendstream")
    body = "".join(f"{n} 0 obj\n{source}\nendobj\n" for n, source in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R/Info 3 0 R{trailer}>>\n%%EOF".encode("latin-1")


def lines(text, x=50, y=700):
    return "".join(at(x, y - 12 * n, line) for n, line in enumerate(text.splitlines()))


def pdf(*pages, **options):
    """Each page is its lines of text. `bookmark` adds an outline with that one entry."""
    return drawn(*map(lines, pages), **options)


def locked_pdf():
    secret = f"<{'ab' * 32}>"
    return pdf(
        "Hidden.", trailer=f"/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O{secret}/U{secret}>>"
    )


def saved(document):
    document.save(out := io.BytesIO())
    return out.getvalue()


def word(*paragraphs, edit=None):
    document = docx.Document()
    document.core_properties.title = ""
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    if edit:
        edit(document)
    return saved(document)


def zipped(members):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def unzipped(data):
    archive = zipfile.ZipFile(io.BytesIO(data))
    return {name: archive.read(name) for name in archive.namelist()}


def word_xml(body, links="", **parts):
    """The least that Word opens. `parts` are the insides of `styles`, `numbering`, `footnotes` and so on."""
    site, kind = "http://schemas.openxmlformats.org", "application/vnd.openxmlformats-officedocument"
    spaces = f'{nsdecls("w", "m", "r", "a")} xmlns:mc="{site}/markup-compatibility/2006"'

    def link(name, target):
        return (
            f'<Relationship Id="{name}"'
            f' Type="{site}/officeDocument/2006/relationships/{name}" Target="{target}"/>'
        )

    def listed(links):
        return f'<Relationships xmlns="{site}/package/2006/relationships">{links}</Relationships>'

    main = (
        f'<Override PartName="/word/document.xml" ContentType="{kind}.wordprocessingml.document.main+xml"/>'
    )
    parse_xml(document := f"<w:document {spaces}><w:body>{body}</w:body></w:document>")
    return zipped(
        {
            "[Content_Types].xml": f'<Types xmlns="{site}/package/2006/content-types">{main}</Types>',
            "_rels/.rels": listed(link("officeDocument", "word/document.xml")),
            "word/_rels/document.xml.rels": listed(links + "".join(link(n, f"{n}.xml") for n in parts)),
            "word/document.xml": document,
            **{f"word/{name}.xml": f"<w:{name} {spaces}>{xml}</w:{name}>" for name, xml in parts.items()},
        }
    )


def workbook(*rows, edit=None):
    book = openpyxl.Workbook()
    book.active.title = "Lights"
    for row in rows:
        book.active.append(row)
    if edit:
        edit(book.active)
    return saved(book)


def slides(*texts, edit=None):
    deck = pptx.Presentation()
    for title, text in texts:
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = title, text
    if edit:
        edit(deck.slides[-1])
    return saved(deck)


def opendocument(body, styles="", kind="text"):
    names = ("office", "text", "table", "style", "draw", "presentation")
    spaces = " ".join(f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in names)
    content = f"<office:automatic-styles>{styles}</office:automatic-styles>"
    content += f"<office:body><office:{kind}>{body}</office:{kind}></office:body>"
    return zipped(
        {
            "mimetype": f"application/vnd.oasis.opendocument.{kind}",
            "content.xml": f"<office:document-content {spaces}>{content}</office:document-content>",
        }
    )


def book(*chapters, css=""):
    """The chapters are stored in the reverse of their order."""
    items = "".join(f'<item id="c{n}" href="text/part%20{-n}.xhtml"/>' for n in range(len(chapters)))
    spine = "".join(f'<itemref idref="c{n}"/>' for n in range(len(chapters)))
    files = {
        f"OPS/text/part {-n}.xhtml": f"<html><head><title/></head><body>{c}</body></html>"
        for n, c in enumerate(chapters)
    }
    return zipped(
        {
            "mimetype": "application/epub+zip",
            "META-INF/container.xml": '<container><rootfile full-path="OPS/a.opf"/></container>',
            "OPS/a.opf": f"""<package><metadata><title>Lights</title></metadata>
                <manifest>{items}<item id="s" href="a.css"/></manifest><spine>{spine}</spine></package>""",
            "OPS/a.css": css,
            **dict(reversed(files.items())),
        }
    )
