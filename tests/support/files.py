"""Small real files."""

import base64
import io

import pypdf
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


def pdf(text):
    def names(**entries):
        return DictionaryObject({NameObject(f"/{key}"): it for key, it in entries.items()})

    writer, content, output = pypdf.PdfWriter(), DecodedStreamObject(), io.BytesIO()
    page = writer.add_blank_page(200, 200)
    font = names(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    page.update(names(Resources=names(Font=names(F=font))))
    content.set_data(f"BT /F 9 Tf 9 99 Td ({text}) Tj ET".encode())
    page.replace_contents(content)
    writer.write(output)
    return output.getvalue()
