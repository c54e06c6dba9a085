"""An invoice's XML as the printed invoice words it. Both the 2019 form and the fully digital one (数电票) are read."""

import re
from collections.abc import Iterator
from decimal import Decimal

from lxml import etree

from workflows.documents.document import DocumentLine
from workflows.documents.formats.grid import GridCell, table_lines
from workflows.documents.formats.office.package import Node, local_name

_NAMES = {
    "发票代码": "InvoiceCode",
    "发票号码": "InvoiceNo InvoiceNumber",
    "开票日期": "IssueDate IssueTime",
    "申请时间": "RequestTime",
    "校验码": "InvoiceCheckCode",
    "机器编号": "MachineNo",
    "发票类型": "LabelName",
    "购买方名称": "BuyerName",
    "购买方纳税人识别号": "BuyerTaxID BuyerIdNum",
    "购买方地址": "BuyerAddrTel BuyerAddr",
    "购买方电话": "BuyerTelNum",
    "购买方开户行": "BuyerFinancialAccount BuyerBankName",
    "购买方账号": "BuyerBankAccNum",
    "销售方名称": "SellerName",
    "销售方纳税人识别号": "SellerTaxID SellerIdNum",
    "销售方地址": "SellerAddrTel SellerAddr",
    "销售方电话": "SellerTelNum",
    "销售方开户行": "SellerFinancialAccount SellerBankName",
    "销售方账号": "SellerBankAccNum",
    "合计金额": "TaxExclusiveTotalAmount TotalAmWithoutTax",
    "合计税额": "TaxTotalAmount TotalTaxAm",
    "价税合计（小写）": "TaxInclusiveTotalAmount TotalTax-includedAmount",
    "价税合计（大写）": "TotalTax-includedAmountInChinese",
    "备注": "Note Remark",
    "开票人": "InvoiceClerk Drawer",
    "收款人": "Payee",
    "复核": "Checker",
    "税务机关": "TaxBureauName",
    "项目名称": "Item ItemName",
    "规格型号": "Specification SpecMod",
    "单位": "MeasurementDimension MeaUnits",
    "数量": "Quantity",
    "单价": "Price UnPrice",
    "金额": "Amount",
    "税率": "TaxScheme TaxRate",
    "税额": "TaxAmount ComTaxAm",
    "含税金额": "TotaltaxIncludedAmount",
}
_LABELS = {name: label for label, names in _NAMES.items() for name in names.split()}
_ITEMS = ("GoodsInfo", "IssuItemInformation")
_FOR_MACHINES = {"Signature", "TaxBureauSignature", "GraphCode", "TaxControlCode", "LabelCode", "DocID", "Version"}


def invoice_lines(text: str) -> Iterator[DocumentLine]:
    """One line for each value, and a table of the items. An element that is not known keeps its own name."""
    parser = etree.XMLParser(encoding="utf-8", resolve_entities=False, remove_comments=True, remove_pis=True)
    return _lines(etree.fromstring(text.lstrip().encode(), parser))


def _lines(parent: Node) -> Iterator[DocumentLine]:
    items = [node for node in parent if local_name(node) in _ITEMS]
    for node in parent:
        name = local_name(node)
        if items and node is items[0]:
            yield from table_lines(_item_cells(items))
        elif name not in _ITEMS and name not in _FOR_MACHINES:
            if value := _value(node):
                yield DocumentLine(f"{_LABELS.get(name, name)}：{value}")
            yield from _lines(node)


def _item_cells(items: list[Node]) -> Iterator[GridCell]:
    columns: dict[str, int] = {}
    for row, item in enumerate(items, 1):
        for node in item.iterdescendants():
            if value := _value(node):
                yield GridCell(row, columns.setdefault(local_name(node), len(columns)), [DocumentLine(value)])
    for name, column in columns.items():
        yield GridCell(0, column, [DocumentLine(_LABELS.get(name, name))])


def _value(node: Node) -> str:
    text = str(node.text or "").strip()
    if local_name(node) == "TaxRate" and re.fullmatch(r"0(\.\d{1,6})?", text):
        return f"{(Decimal(text) * 100).normalize():f}%"
    return text
