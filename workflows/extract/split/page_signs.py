"""What a page says about the document that it belongs to: its page number, that document's number, and its total."""

import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import regex

from workflows.extract.sums.labels import label_of

_HEAD_LINES = 30
_EDGE_LINES = 2
_LETTERHEAD_LINES = 4
_OPENING_WORDS = 8
_LONGEST_LEAD = 8  # With more words before it in its cell, a number is mentioned in a sentence.
_MOST_NUMBERS = 2  # A page that names more invoices than this is a statement, which lists them.

# The kinds of document, the one that is likeliest to be the page's own first: an invoice also names its order.
_KINDS = (
    r"credit (?:note|memo)|gutschrift|avoir|rechnungskorrektur",
    r"invoice|inv|\w*rechnung(?:s(?=[- ]?n))?|facture|factuur|factura|fattura|发票|請求書",
    r"receipt|bill|statement|quittung|beleg|收据|票据|账单",
    r"contract|agreement|vertrags?|合同|协议",
    r"order|p\.?o\.?|quot(?:e|ation)|bestellung|auftrags?|angebots?|订单|单据",
)
_MARK = r"(?:#|№|n[°º]|(?:no|nr|num|number|nummer|id)\b\.?|/ ?rev\w*|[编号][号码]?|番号)"
_NUMBER = r"(?=[a-z\d./_-]*\d)(?P<number>[a-z\d][a-z\d./_-]*[a-z\d]|\d)"
_QUALIFIER = r"(?: (?:of|de[rs]?|du) \p{L}+)?(?: \(\w+\))?"  # As in "Bill of lading No." and "Invoice (copy) No."
_LABELS = [regex.compile(rf"(?<![a-z\d])(?:{kind})(?:{_QUALIFIER}[ -]?(?P<mark>{_MARK})|(?![a-z]))") for kind in _KINDS]
_AFTER_LABEL = regex.compile(rf"[ :#|.]*{_NUMBER}(?![\w%]|[.,]\d)")
_ALONE = regex.compile(rf"[ :#]*{_NUMBER}(?: |$)")
_OF_ANOTHER = regex.compile(
    r"(?:\b(?:alt|your|original|previous|prior|related|replaces|ref\w*|re|to|for|of|zur?)|原)\W*$"
)
_DATE = regex.compile(
    r"(?<![\d.])(?:\d{1,2}([./-])\d{1,2}\1(?:\d{4}|\d\d)|\d{4}([./-])\d{1,2}\2\d{1,2})|\d{4} ?年 ?\d{1,2} ?月"
    r"|(?:jan|feb|m[aä]r|apr|ma[iy]|ju[nl]|aug|sep|o[ck]t|nov|de[cz])[a-z]{0,6}[ .'-]{0,2}\d{1,2}"
)
_TIME_OR_PHONE = regex.compile(r"\b\d{1,2}:\d\d|\b(?:tel|ph|phone)\b|\d{3}[-). ]{1,2}\d{3}[-. ]\d{4}")
_WITH_CENTS = regex.compile(r"(?<![\d.,])\d{1,3}(?:[.,]?\d{3})*[.,]\d\d(?![\d%]|[.,]\d)")
_AMOUNT = regex.compile(_WITH_CENTS.pattern + r"|(?<=\p{Sc} ?)\d[\d,]*(?![\d.,])")
_PAGE_OF = regex.compile(
    r"\b(?:page|seite|blatt|p[aá]gina|pg)\.? ?:? ?(\d{1,3}) ?(?:of|von|sur|de|van|di|/) ?\d{1,3}\b"
    r"|第 ?(\d{1,3}) ?[页頁]\W{0,3}共|共 ?\d+ ?[页頁]\W{0,3}第 ?(\d{1,3}) ?[页頁]"
)
_BARE_PAGE = regex.compile(r"(?:.*\b(?:page|seite):? ?|第 ?|- ?)(\d{1,3})(?: ?[页-])?|(\d{1,2}) ?/ ?\d{1,2}")
_ATTACHED = regex.compile(
    r"\b(?:terms|conditions|appendix|annex|attachment|exhibit|schedule [a-z\d]|continued|agb|anlage|anhang)\b"
    r"|bedingungen|附件|附录|附表|清单|条款|续"
)


@dataclass(frozen=True)
class PageSigns:
    """`text` is in lower case, in Unicode's plain forms."""

    text: str

    @classmethod
    def of(cls, text: str) -> "PageSigns":
        return cls(regex.sub(r"[\u2010-\u2013]", "-", unicodedata.normalize("NFKC", text).lower()))

    @cached_property
    def lines(self) -> list[str]:
        return [line[:300] for line in self.text.splitlines() if line.strip(" |")]

    @cached_property
    def page_number(self) -> int | None:
        """As in "Page 2 of 3" anywhere, or "Page 2" and "2/3" at the top or the foot."""
        edges = [*self.lines[:_EDGE_LINES], *self.lines[-_EDGE_LINES:]]
        found = _PAGE_OF.search(self.text.replace(" | ", " "))
        found = found or next(filter(None, (_BARE_PAGE.fullmatch(line.strip(" |")) for line in edges)), None)
        return int(next(filter(None, found.groups()))) if found else None

    @cached_property
    def numbers(self) -> dict[int, str]:
        """The number that the head of the page gives for each kind of document, by the kind's rank."""
        found: dict[int, list[str]] = defaultdict(list)
        for index, line in enumerate(self.lines):
            for kind, pattern in enumerate(_LABELS):
                for label in pattern.finditer(line):
                    number = self._number_after(index, label)
                    if number and (found[kind] or index < _HEAD_LINES):
                        found[kind].append(number)
        return {kind: found[kind][0] for kind in sorted(found) if 0 < len(set(found[kind])) <= _MOST_NUMBERS}

    def _number_after(self, index: int, label: "regex.Match[str]") -> str | None:
        """The number that follows a label in its line, or stands under it."""
        line = self.lines[index]
        lead = line[: label.start()].rpartition("|")[2]
        if _OF_ANOTHER.search(lead) or (len(lead.split()) > _LONGEST_LEAD and not label["mark"]):
            return None
        found = _AFTER_LABEL.match(line, label.end())
        if found is None and label["mark"] and index + 1 < len(self.lines):
            below = self.lines[index + 1].split("|")
            column = line.count("|", 0, label.start())
            found = _ALONE.match(below[column].strip()) if column < len(below) else None
        number = found["number"] if found else ""
        if _DATE.fullmatch(number) or _AMOUNT.fullmatch(number) or (len(number) < 3 and not label["mark"]):
            return None
        return number

    @cached_property
    def amounts(self) -> set[str]:
        return {_digits(amount) for amount in _AMOUNT.findall(self.text)}

    @cached_property
    def totals(self) -> list[str]:
        """The amounts that stand under the label of a total or a payment, the largest first."""
        found = []
        for above, line in zip(["", *self.lines], self.lines, strict=False):
            if amount := _AMOUNT.search(line):
                label = label_of(line[: amount.start()]) or (None if _AMOUNT.search(above) else label_of(above))
                if label and label.role in ("total", "payment"):
                    found += [(label.role == "total", _digits(one)) for one in _AMOUNT.findall(line)]
        return [amount for _, amount in sorted(found, key=lambda one: (one[0], int(one[1])), reverse=True)]

    @cached_property
    def has_letterhead(self) -> bool:
        """It opens with a block of short lines, or at least not with amounts and it says when it was issued."""
        if any(_WITH_CENTS.search(line) for line in self.lines[:_EDGE_LINES]):
            return False
        block = [line for line in self.lines[:_LETTERHEAD_LINES] if len(line) < 50 and "|" not in line]
        if len(block) == _LETTERHEAD_LINES and not any(map(_WITH_CENTS.search, block)):
            return True
        return bool(_DATE.search(self.text) or _TIME_OR_PHONE.search(self.text))

    @cached_property
    def opening(self) -> list[str]:
        """The words with which it begins. Two documents of one layout differ there only in their figures."""
        return regex.findall(r"\p{Han}|\p{L}+", self.text[:500])[:_OPENING_WORDS]

    @cached_property
    def is_attachment(self) -> bool:
        return any(_ATTACHED.search(line) for line in self.lines[:_EDGE_LINES] if len(line) < 80)

    def mentions(self, number: str) -> bool:
        """Whatever OCR has made of O and 0, or of I and 1."""
        pattern = regex.sub(r"[o0]", "[o0]", regex.sub(r"[il1]", "[il1]", regex.escape(number)))
        return regex.search(rf"(?<![a-z\d]){pattern}(?![a-z\d]|-\d)", self.text) is not None


def _digits(amount: str) -> str:
    return regex.sub(r"\D", "", amount)
