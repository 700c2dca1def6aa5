"""Small real files."""

import base64
import io

import pypdf
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


def pdf(*pages, title=None, password=None):
    """A page for each text."""

    def names(**entries):
        return DictionaryObject({NameObject(f"/{key}"): it for key, it in entries.items()})

    writer, output = pypdf.PdfWriter(), io.BytesIO()
    font = names(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in pages:
        page, content = writer.add_blank_page(200, 200), DecodedStreamObject()
        page.update(names(Resources=names(Font=names(F=font))))
        content.set_data(f"BT /F 9 Tf 9 99 Td ({text}) Tj ET".encode())
        page.replace_contents(content)
    if title is not None:
        writer.add_metadata({"/Title": title})
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(output)
    return output.getvalue()
