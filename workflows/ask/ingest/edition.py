"""A document's title, version and dates, from its labels, or else from its own words and its file name."""

import re
import unicodedata
from datetime import date
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Any

from workflows.ask.index.clause import ARCHIVE, DocumentVersion
from workflows.ask.ingest.dates import DAY, Choice, with_iso_dates
from workflows.ask.ingest.split import Section
from workflows.values import read_date

_HEAD_LINES = 25
_GAP = r"[\s:|*]*"
_LABELLED_START = rf"(?:(?:生效|施行|实施|执行)(?:日期|时间)|\beffective(?: date| from| as of| on)?){_GAP}({DAY})"
_HEAD_START = rf"({DAY}) ?起? ?(?:开始|正式)?(?:施行|生效|实施|执行)"
_OWN_START = (
    rf"本[\u3400-\u9fff]{{1,6}}?[自于从] ?{_HEAD_START}"
    rf"|\bthis \w+ (?:is effective|takes effect|comes into (?:force|effect))(?: on| from| as of)? ({DAY})"
)
_END = rf"(?:有效期至|有效期截至|\bexpires(?: on)?|\bvalid (?:until|through)|\bexpiry date){_GAP}({DAY})"
_REVISION = rf"({DAY})(?:(?!{DAY})[^。]){{0,150}}?(?:修正|修订)|\b(?:revised|amended)(?: on)?{_GAP}({DAY})"
_VERSION = rf"(?:版本号?|版次|\bversion|\brevision){_GAP}(v?\d[\w.-]*(?<![.-])|[a-z](?:/\d+)?\b)"
_MARK = r"(?<![a-z])v\d+(?:\.\d+)*|(?:19|20)\d\d ?年?(?:修订版?|修正|版)|第.{1,2}版"
_NOT_THE_NAME = re.compile(
    rf"{DAY}|{_MARK}|version ?[\d.]+|(?:19|20)\d\d(?:\d{{4}}|年度?)?|修订版?|试行|[新旧]版"
    r"|\b(?:revised|edition)\b|[\W_]",
    re.I,
)
_VERSIONS_FOLDER = re.compile(rf"|(?:{ARCHIVE})(?:versions|files)?|current|versions|现行", re.I)
_TITLE = re.compile(
    r"(?:[^，。,:《]{2,40}(?:法|法典|条例|办法|规定|制度|细则|手册|规范|守则|政策|规则)"
    rf"|[A-Z][^.,:]{{1,60}} (?:Policy|Handbook|Guidelines|Procedure|Rules|Conduct|POLICY|HANDBOOK))"
    rf"(?: ?\(.*\)| ?(?:{_MARK}))?"
)


def edition_of(name: str, parts: list[Section], labels: dict[str, Any]) -> DocumentVersion:
    path = PurePosixPath(name)
    opening = list(takewhile(lambda part: not (part.opening and part.opening.number), parts))
    # Up to the first heading after the title's: a date further on is about something else.
    cover = [part for at, part in enumerate(opening) if at < 2 or (part.opening and part.opening.rank == 1 and at < 3)]
    head = _plain("\n".join([line.bare for part in cover for line in part.lines if line.text][:_HEAD_LINES]))
    body = _plain("\n".join(line.bare for part in parts for line in part.lines))
    title = labels.get("title") or _title(cover) or path.stem
    revised = max(_dates(_REVISION, head, min), default=None)
    stated = re.search(_VERSION, head, re.I)
    marked = re.search(_MARK, _plain(f"{title} {path.stem}"), re.I)
    folders = [folder for folder in path.parts[:-1] if not _VERSIONS_FOLDER.fullmatch(_bare_name(folder))]
    starts = sorted({day for choose in (min, max) if (day := _effective(head, body, path.stem, choose))})
    found: dict[str, Any] = {
        "title": title,
        "policy": "/".join([*folders, _bare_name(_plain(title)) or title]).casefold(),
        "domain": folders[0] if folders else title,
        "version": stated[1] if stated else marked[0] if marked else revised and revised.isoformat(),
        "effective": starts[0] if len(starts) == 1 else None,
        "effective_readings": starts if len(starts) > 1 and "effective" not in labels else [],
        "revised": None if "effective" in labels else revised,
        "expires": max(_dates(_END, head, max), default=None),
    }
    return DocumentVersion(document=name, **(found | labels))


def _title(cover: list[Section]) -> str | None:
    """The top heading, and a second one straight below it, as a code's book has."""
    tops = [part for part in cover if part.opening and part.opening.rank == 1]
    if tops:
        alone = not any(line.text for line in tops[0].lines[1:])
        return " ".join(dict.fromkeys(part.headings[-1] for part in tops[: 2 if alone else 1]))
    lines = [line.bare for line in cover[0].lines if line.text][:_HEAD_LINES] if cover else []
    # Not just the first line, which is often the company's name, and would make versions of unrelated files.
    return next((line for line in lines if _TITLE.fullmatch(_plain(line))), None)


def _effective(head: str, body: str, stem: str, choose: Choice) -> date | None:
    short = "\n".join(line for line in head.split("\n") if len(line) < 60 or "|" in line)
    days = _dates(_LABELLED_START, short, choose) or _dates(_OWN_START, body, choose)[-1:]
    if days := days or _dates(_HEAD_START, short, choose):
        return max(days)
    if re.search("自(?:公布|发布|印发|颁布)之日起", body):
        return max(_dates(f"({DAY})", head, choose), default=None)
    named = re.search(r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)(?!\d)", stem)
    return next(iter(read_date("-".join(named.groups()))), None) if named else None


def _dates(pattern: str, text: str, choose: Choice) -> list[date]:
    """`choose` picks a reading of a date such as 03/04/2025."""
    found = re.finditer(pattern, with_iso_dates(text, choose), re.I)
    return [day for match in found for day in read_date(next(filter(None, match.groups())))]


def _bare_name(name: str) -> str:
    return _NOT_THE_NAME.sub("", with_iso_dates(name))


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text)
