"""The currencies, units and measure words that stand beside a number."""
# ruff: noqa: SIM905

import re
from functools import lru_cache

from workflows.values.patterns import GAP, any_of, compiled, normalize

_CODES = any_of(
    "usd eur gbp jpy cny cnh rmb hkd twd ntd sgd aud cad nzd chf sek nok dkk pln czk huf inr idr myr thb vnd krw php "
    "brl mxn zar aed sar ils uah ngn".split()
)
_SYMBOL = r"(?:(?:u\.?s\.?|hk|nt|nz|au|ca|sg) ?|c ?|(?-i:[ASR]))?\$|[€£¥₹₩₽₺₫₪฿₱]"
_COUNTRY = any_of(
    "us,u.s.,u.s,united states,american,hong kong,hk,canadian,australian,singapore,new zealand,taiwan,new taiwan,"
    "british,swiss,japanese,chinese,indian,mexican,korean,swedish,norwegian,danish".split(",")
)
_CURRENCY_NAME = (
    rf"(?:{_COUNTRY}{GAP})?(?:(?:dollar|buck|euro|rupee|franc|peso|ruble|rouble|dirham|ringgit)s?"
    r"|pounds?(?: sterling)?|yen|yuan|renminbi|kron(?:a|e|or|er)|baht|kr|zł)"
)
_HAN_CURRENCY = any_of(
    "人民币 港币 港元 美元 美金 欧元 日元 日圆 英镑 韩元 澳元 加元 新元 新加坡元 新台币 台币 澳门元 "
    "卢布 卢比 泰铢 法郎 瑞士法郎".split()
)
# As on a cheque: "Rupees Two Thousand Only".
_CURRENCY_BEFORE_WORDS = rf"\b(?:{_COUNTRY} )?(?:rupees|dollars|euros|pesos|dirhams|ringgit(?: malaysia)?)"

CURRENCY_BEFORE = (
    rf"(?:(?<![a-z])(?:{_CODES}(?: ?[$¥€£])?|{_SYMBOL}|(?-i:RM|DM|(?:Rs|Rp|S?Fr|[Kk]r)\.?))"
    rf"|{_HAN_CURRENCY}(?: ?¥)?|[$€£¥]|{_CURRENCY_BEFORE_WORDS})"
)
CURRENCY_AFTER = rf"(?:(?:{_CODES}|{_CURRENCY_NAME})(?![a-z])|{_SYMBOL}|元?{_HAN_CURRENCY}|[元圆円]|块钱?)"
_CENT_NAME = r"(?:(?:euro|us) ?)?cents?|pence|penny|pennies|pais[ae]|sen|centavos?|centimes?"
CENTS = rf"(?:(?:{_CENT_NAME})(?![a-z])|¢|[美欧]分|港仙|便士)"

_QUALIFIER = any_of("business calendar working full consecutive additional ordinary common".split())
_COUNTED = any_of(
    "year yr month week day hour hr minute min second share unit piece pc item time point pair night page lb".split()
)
_MEASURES = any_of(
    "percent,per cent,pct,percentage point,percentage points,basis points,bp,bps,anniversary,people,"
    "kg,mg,t,oz,km,m,cm,mm,ft,mi,l,ml,h,s,ms,kb,mb,gb,tb,kw,kwh,mw,v,hz,mhz,ghz,mph,ea".split(",")
)
_HAN_UNITS = any_of(
    "个百分点 百分点 个基点 个工作日 工作日 个交易日 个自然日 个月 个星期 个小时 小时 分钟 周年 周岁 星期 季度 "
    "平方米 立方米 平米 公里 公斤 公顷 千克 千米 千瓦时 千瓦 兆瓦 厘米 毫米 毫升 毫克".split()
    + list("股年月周天日秒岁个件台套只张份次人名位家条项笔箱包瓶盒袋本辆双对支把间层期批页章倍吨克斤米升亩度")
)
UNIT = (
    rf"(?:(?:(?:{_QUALIFIER}{GAP})?{_COUNTED}s?|{_MEASURES}|(?-i:g))(?![a-z\d²³])|x(?![a-z])|[%‰‱]|°[cf]?|{_HAN_UNITS})"
)

_SYNONYMS = [
    names.split(",")
    for names in [
        "%,percent,per cent,pct,百分之",
        "year,yr,anniversary,年,周年",
        "month,月,个月",
        "week,周,星期,个星期",
        "day,天,日",
        "hour,hr,h,小时,个小时",
        "share,股",
        "kg,kilogram,公斤,千克",
        "元,圆,块,块钱,¥,yuan,rmb,cny,renminbi,人民币,元人民币,人民币¥",
        "$,us$,usd,dollar,us dollar,u.s. dollar,美元,美金",
        "hk$,hkd,hong kong dollar,港元,港币,元港币",
        "€,eur,euro,欧元",
        "£,gbp,pound,英镑",
        "¥,jpy,yen,日元,日圆",
    ]
]


def _name(unit: str) -> str:
    """One spelling for a unit: in lower case, and singular."""
    return re.sub(r"(?<=[a-z]{2})s$", "", " ".join(normalize(unit).lower().split()))


@lru_cache(maxsize=4096)
def is_unit(written: str, unit: str) -> bool:
    """Whether `written` is `unit`, another name for it, or a kind of it, as "business days" are days."""
    written, unit = _name(written), _name(unit)
    if any(written in names and unit in names for names in _SYNONYMS):
        return True
    kinds = [written, "港元"] if written.endswith("港币") else [written]
    return bool(unit) and any(re.search(rf"(?:(?<![a-z])|(?![a-z])){re.escape(unit)}$", kind) for kind in kinds)


def opens_with_unit(text: str, unit: str) -> bool:
    return bool(_unit_pattern(unit).match(text))


@lru_cache(maxsize=256)
def _unit_pattern(unit: str) -> re.Pattern[str]:
    name = _name(unit)
    ending = r"(?:e?s)?(?![a-z])" if name[-1:].isascii() else ""
    return compiled(rf"-?{GAP}{any_of([name])}{ending}" if name else "(?!)")
