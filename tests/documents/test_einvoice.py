import zipfile

import pytest

from workflows.core.errors import InputError
from workflows.documents import read_document
from workflows.documents.reading import files_in

XML = """<?xml version="1.0" encoding="{}"?>
<EInvoice><EInvoiceData>
<SellerInformation><SellerIdNum>91330100MA2EXAMP2Y</SellerIdNum>
<SellerName>远帆 &amp; 青禾</SellerName></SellerInformation>
<BasicInformation><TotalTax-includedAmount>113.00</TotalTax-includedAmount><Drawer/><Own>kept</Own></BasicInformation>
<IssuItemInformation><ItemName>纸</ItemName><Amount>100.00</Amount><TaxRate>0.13</TaxRate></IssuItemInformation>
<IssuItemInformation><ItemName>赠品</ItemName><TaxRate>0</TaxRate></IssuItemInformation>
</EInvoiceData><TaxBureauSignature><SignatureValue>MIIB</SignatureValue></TaxBureauSignature></EInvoice>"""


def text(x, y, words, steps="", attributes=""):
    code = f'<TextCode X="0" Y="3" {steps}>{words}</TextCode>'
    return f'<TextObject Boundary="{x} {y} 80 20" Size="3" {attributes}>{code}</TextObject>'


def line(x, y, across, down):
    return f'<PathObject Boundary="{x} {y} 1 1"><AbbreviatedData>M 0 0 L {across} {down}</AbbreviatedData></PathObject>'


def write_ofd(path, *pages, template=""):
    listed = "".join(f'<Page ID="{number}" BaseLoc="{number}.xml"/>' for number in range(len(pages)))
    parts = {
        "OFD.xml": "<OFD><DocBody><DocRoot>/Doc/Document.xml</DocRoot></DocBody></OFD>",
        "Doc/Document.xml": f'<Document><TemplatePage ID="9" BaseLoc="T.xml"/><Pages>{listed}</Pages></Document>',
        "Doc/T.xml": f"<Page><Content><Layer>{template}</Layer></Content></Page>",
    }
    for number, page in enumerate(pages):
        parts[f"Doc/{number}.xml"] = f'<Page><Template TemplateID="9"/><Content><Layer>{page}</Layer></Content></Page>'
    with zipfile.ZipFile(path, "w") as archive:
        for name, xml in parts.items():
            archive.writestr(name, xml)
    return path


def test_an_ofd_puts_its_values_beside_the_labels_of_its_template(tmp_path):
    template = "".join(line(5, y, 100, 0) for y in (30, 52)) + "".join(line(x, 30, 0, 22) for x in (5, 12, 105))
    template += text(7, 32, "购买方", 'DeltaY="g 2 6"') + text(14, 33, "名称：", 'DeltaX="15 3"')
    template += text(14, 40, "纳税人识别号：") + text(14, 60, "金额", 'DeltaX="7"')
    values = text(36, 33, "青禾公司") + text(36, 40, "91510100MA6EXAMP1X") + text(28, 60, "9.50")
    values += text(60, 60, "hidden", attributes='Visible="false"')
    document = read_document(write_ofd(tmp_path / "no suffix", values, template=template))
    assert document.text == "购买方 | 名称： 青禾公司 纳税人识别号： 91510100MA6EXAMP1X\n金额 9.50"


def test_an_ofd_page_that_is_a_picture_is_named(tmp_path):
    scan = '<ImageObject Boundary="0 0 210 297" ResourceID="1"/>'
    document = read_document(write_ofd(tmp_path / "a.ofd", text(9, 9, "发票"), scan))
    assert (document.text.strip(), document.unread_pages) == ("发票", (2,))


def test_damaged_invoices(tmp_path):
    with pytest.raises(InputError, match="is damaged, or is not OFD"):
        read_document(write_ofd(tmp_path / "a.ofd", "<unclosed>"))
    (tmp_path / "a.xml").write_text("<EInvoice><Header>")
    with pytest.raises(InputError, match=r"a\.xml is damaged"):
        read_document(tmp_path / "a.xml")


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_an_invoices_xml_is_worded_as_the_printed_invoice(tmp_path, encoding):
    (tmp_path / "a.xml").write_bytes(XML.format(encoding).encode(encoding))
    (tmp_path / "settings.xml").write_text("<settings/>")
    (file,) = files_in(tmp_path)
    assert read_document(file).text.split("\n") == [
        "销售方纳税人识别号：91330100MA2EXAMP2Y",
        "销售方名称：远帆 & 青禾",
        "价税合计（小写）：113.00",
        "Own：kept",
        "项目名称 | 金额 | 税率",
        "纸 | 100.00 | 13%",
        "赠品 |  | 0%",
    ]
