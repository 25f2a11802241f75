"""Files as people and their programs save them."""

import csv
import io
import zipfile
from xml.sax.saxutils import escape

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "gb18030"]

_XMLNS = "http://schemas.openxmlformats.org"


def delimited(rows, delimiter=",", end="\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=end).writerows(rows)
    return text.getvalue()


def workbook(*sheets):
    """An .xlsx file. A sheet is a list of rows, or its cells by address."""
    numbers = range(1, len(sheets) + 1)
    listed = "".join(f'<sheet name="S{n}" sheetId="{n}" r:id="r{n}"/>' for n in numbers)
    kind = f"{_XMLNS}/officeDocument/2006/relationships"
    links = "".join(
        f'<Relationship Id="r{n}" Type="{kind}/worksheet" Target="worksheets/sheet{n}.xml"/>' for n in numbers
    )
    parts = {
        "_rels/.rels": f'<Relationships><Relationship Id="r" Type="{kind}/officeDocument" '
        'Target="xl/workbook.xml"/></Relationships>',
        "xl/workbook.xml": f'<workbook xmlns:r="{kind}"><sheets>{listed}</sheets></workbook>',
        "xl/_rels/workbook.xml.rels": f"<Relationships>{links}</Relationships>",
    } | {f"xl/worksheets/sheet{n}.xml": _sheet(sheet) for n, sheet in enumerate(sheets, 1)}
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as book:
        for name, xml in parts.items():
            book.writestr(name, xml)
    return data.getvalue()


def _sheet(cells):
    if isinstance(cells, list):
        cells = {f"{chr(65 + x)}{y}": cell for y, row in enumerate(cells, 1) for x, cell in enumerate(row)}
    xml = "".join(
        f'<row><c r="{address}" t="inlineStr"><is><t>{escape(cell)}</t></is></c></row>'
        if isinstance(cell, str)
        else f'<row><c r="{address}"><v>{cell}</v></c></row>'
        for address, cell in cells.items()
    )
    return f"<worksheet><sheetData>{xml}</sheetData></worksheet>"
