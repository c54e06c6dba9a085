"""What the words beside an amount say that it is: a total, a tax, a payment and so on."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import regex

Role = Literal["subtotal", "total", "tax", "discount", "shipping", "surcharge", "payment"]

_MAX_LABEL = 80
_TOTAL = r"(?:total){s<=1}[es]?|tot|totaal|\w*summe|gesamt\w*"
_TAX = r"tax(?:es?)?|vat|[cisu]?gst|[hpqs]st|mwst|ust|tva|iva|btw|moms|(?:umsatz|mehrwert)?steuer(?:betrag)?"
# The first that matches counts, so "total tax" is a tax, and "total incl. tax" is a total.
_ROLES: tuple[tuple[Role, str, str], ...] = (
    (
        "subtotal",
        rf"(?:subtotal){{e<=2}}|s(?:ub|ous) ?(?:{_TOTAL}|ttl)|(?:items?|net|merchandise) (?:total|amount)|net(?:to)?"
        rf"|(?:{_TOTAL}|amount) (?:excl\w*|ex|before|without|ohne|ht|net(?:to)?)|(?:zwischen|positions|netto)summe"
        r"|nettobetrag|imponibile|(?:carried|brought) forward|übertrag",
        "小计|小計|不含税|未税|合计金额|金额合计|税前",
    ),
    (
        "total",
        rf"(?:{_TOTAL}|amount) (?:incl\w*|inc|inkl\w*|with|after|ttc)|(?:amount|balance|payment|total) ?due\w?|to pay",
        "价税合计|含税(?:合计|总额|总价|金额)|应付|应收|小写|大写",
    ),
    ("discount", r"discounts?|disc|coupon|rebate|promo\w*|\w*rabatt|abschl[aä]ge?|remise|descuento", "折扣|优惠|折让"),
    (
        "shipping",
        r"shipping|freight|delivery|postage|carriage|(?:versand|fracht|transport)\w*|porto",
        "运费|配送费|邮费",
    ),
    ("tax", _TAX, "税额|税金|增值税|消費税|税"),
    ("surcharge", r"service|svc|surcharge|gratuity|tips?|round(?:ing|ed)?|zuschl[aä]ge?|trinkgeld", "服务费|抹零"),
    (
        "payment",
        r"cash|change|\w*tender(?:ed)?|paid|payment|visa|master ?card|amex|debit|credit|card|eft(?:pos)?|savings?|saved"
        r"|gegeben|rückgeld|anzahlung(?:en)?|esp[eè]ces|rendu",
        "找零|现金|实收|实付|已付|支付",
    ),
    (
        "total",
        rf"{_TOTAL}|balance|payable|gross|brutto|(?:zahl|rechnungs|end|brutto)betrag|saldo|[aà] payer",
        "合计|合計|总计|總計|总额|总价|总金额|共计",
    ),
)
_PATTERNS = [(role, regex.compile(rf"\b(?:{words})\b|{han}")) for role, words, han in _ROLES]
_FILLER = regex.compile(
    r"\b(?:amount|amt|grand|sales?|state|local|invoice|order|bill|check|charges?|fees?|handling|due|for|of|in|and|the"
    r"|incl\w*|inkl\w*|items?|der|davon|enthalten\w*|betrag|montant|eur|euro|usd|gbp|rmb|cny|chf|\w\w?)\b|金额|人民币|[元圆整为]"
)
_MISREAD_LETTERS = str.maketrans("01", "ol")


@dataclass(frozen=True)
class AmountLabel:
    """`is_plain` says that the words hold nothing else, as "Sales tax" does and "Tax advice" does not."""

    role: Role
    is_plain: bool


@lru_cache(maxsize=4096)
def label_of(words: str) -> AmountLabel | None:
    """The label that stands in `words`, if any."""
    letters = plain_words(words[-_MAX_LABEL:])
    role = next((role for role, pattern in _PATTERNS if pattern.search(letters)), None)
    if role is None:
        return None
    for _, pattern in _PATTERNS:
        letters = pattern.sub(" ", letters)
    return AmountLabel(role, is_plain=not _FILLER.sub("", letters).strip())


def plain_words(text: str) -> str:
    """Only the words, in lower case. OCR's 0 and 1 inside a word are letters, and Chinese is written without spaces."""
    text = regex.sub(r"(?<=\p{Ll})(?=\p{Lu})", " ", text).lower()
    text = regex.sub(r"(?<=[a-z])[01](?=[a-z])", lambda digit: digit[0].translate(_MISREAD_LETTERS), text)
    return regex.sub(r"(?<=\p{Han}) (?=\p{Han})", "", " ".join(regex.findall(r"\p{L}+", text)))
