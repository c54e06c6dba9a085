"""Small files, made by hand so that tests need no PDF writer and no Office."""

import re
import zipfile

FONTS = " ".join(
    f"/{key} << /Type /Font /Subtype /Type1 /BaseFont /{name} >>"
    for key, name in [("F", "Helvetica"), ("Z", "ZapfDingbats")]
)
SCAN = "q 612 0 0 792 0 0 cm BI /W 1 /H 1 /CS /G /BPC 8 /F /AHx ID ff> EI Q"


def text_page(*lines):
    return "BT /F 12 Tf 16 TL 72 720 Td " + " ".join(f"({line}) Tj T*" for line in lines) + " ET"


def write_pdf(path, *pages, page_entries="", catalog_entries="", more_objects=()):
    """Each page is a content stream. With one page, `more_objects` are numbered from 5."""
    kids = " ".join(f"{3 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {catalog_entries} >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
    ]
    for content in pages:
        font = f"/Resources << /Font << {FONTS} >> >> {page_entries}"
        objects.append(
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] {font} /Contents {len(objects) + 2} 0 R >>"
        )
        objects.append(f"<< /Length {len(content)} >>\nstream\n{content}\nendstream")
    body, table = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, source in enumerate([*objects, *more_objects], 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{source}\nendobj\n"
    size = len(objects) + len(more_objects) + 1
    path.write_bytes(
        f"{body}xref\n0 {size}\n{table}trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF".encode()
    )
    return path


def at(x, y, text, size=11, state=""):
    """`text` drawn at one place, counted from the bottom left. `state` is put before it, such as a colour."""
    return f"q {state} BT /F {size} Tf {x} {y} Td ({text}) Tj ET Q\n"


def stroke(*lines):
    return "".join(f"{x} {y} m {x2} {y2} l S\n" for x, y, x2, y2 in lines)


def rezipped(path, change):
    """Rewrite an Office file. `change` takes each part's name and text."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, change(name, data.decode()) if name.endswith((".xml", ".rels")) else data)
    return path


def as_strict(path):
    usual = r"schemas\.openxmlformats\.org/(officeDocument|\w+ml)/2006/"
    return rezipped(path, lambda name, xml: re.sub(usual, r"purl.oclc.org/ooxml/\1/", xml))


def headings(document):
    assert all(heading.text in document.text[heading.start :].partition("\n")[0] for heading in document.headings)
    return [(heading.level, heading.text) for heading in document.headings]
