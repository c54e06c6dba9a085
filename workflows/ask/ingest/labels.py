"""What people say about their documents: in a file's front matter, and in the folder's tenon.yaml."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date
from difflib import get_close_matches
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from workflows.ask.index.clause import Limit, limits_of
from workflows.ask.ingest.lines import FRONT_MATTER
from workflows.core.errors import InputError, UsageError, one_line
from workflows.documents.encoding import decode
from workflows.values import find_dates

SETTINGS_SUFFIXES = (".yaml", ".yml")
FORMAT_VERSION = 1

_ALIASES = {
    "role": "roles",
    "角色": "roles",
    "department": "departments",
    "部门": "departments",
    "effective_date": "effective",
    "生效日期": "effective",
    "失效日期": "expires",
    "版本": "version",
    "标题": "title",
}


def _names(value: Any) -> Any:
    return [name.strip() for name in re.split("[,，、;；]", value) if name.strip()] if isinstance(value, str) else value


def _day(value: Any) -> Any:
    days = find_dates(value) if isinstance(value, str) else []
    if days and days[0].start == 0 and len(days[0].readings) == 1:
        return days[0].readings[0]
    raise ValueError(f'"{value}" is not a date like 2025-03-31')


def _known_keys(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    keys = (re.sub("[ -]", "_", str(key).strip().lower()) for key in value)
    return {_ALIASES.get(key, key): item for key, item in zip(keys, value.values(), strict=True)}


# An empty list is refused: read as "everyone", a slip would publish the document.
Names = Annotated[list[str], Field(min_length=1), BeforeValidator(_names)]
Day = Annotated[date, BeforeValidator(_day)]


class Labels(BaseModel, extra="forbid"):
    title: str | None = None
    policy: str | None = None
    domain: str | None = None
    version: str | None = None
    effective: Day | None = None
    expires: Day | None = None
    roles: Names | None = None
    departments: Names | None = None


@dataclass(frozen=True)
class Entry:
    """What one entry of tenon.yaml says about a file."""

    labels: dict[str, Any]
    size: int
    """How many documents the entry covers."""
    is_for_folder: bool = False
    names_the_file: bool = False


class FolderSettings(BaseModel, extra="forbid"):
    version: int = FORMAT_VERSION
    documents: dict[str, Annotated[Labels, BeforeValidator(_known_keys)]] = {}
    """A file, a folder or a pattern → its labels."""
    glossary: dict[str, str] = {}
    """What people say → what the documents say."""

    def entries_by_file(self, names: Collection[str]) -> dict[str, list[Entry]]:
        found: dict[str, list[Entry]] = {name: [] for name in names}
        for pattern, labels in self.documents.items():
            matched = [name for name in names if _matches(name, pattern)]
            plain = _plain_pattern(pattern)
            for name in matched:
                is_for_folder = not plain.rpartition("/")[2].strip("*.") or not fnmatchcase(name.casefold(), plain)
                names_the_file = name.casefold() == plain
                given = labels.model_dump(exclude_none=True)
                found[name].append(Entry(given, len(matched), is_for_folder and not names_the_file, names_the_file))
        return found


def merged_labels(own: Mapping[str, Any], entries: Collection[Entry]) -> dict[str, Any]:
    """A file's labels, from its front matter and its entries in order.

    The last one wins, except that a wider entry cannot lift a limit on readers: both then hold.
    """
    everything = [Entry(dict(own), size=0), *entries]
    merged = {key: value for entry in everything for key, value in entry.labels.items()}
    further: list[Limit] = []
    for_the_file: list[Limit] = []
    for key in ("roles", "departments"):
        kept: list[Entry] = []
        for entry in everything:
            if key in entry.labels:
                kept = [one for one in kept if _is_narrower(one, entry)] + [entry]
        for entry in kept:
            limits = limits_of(**{"roles": [], "departments": [], key: entry.labels[key]})
            if entry is not kept[-1]:
                further += limits
            if not entry.is_for_folder:
                for_the_file += limits
    return merged | {"further_limits": further, "file_limits": for_the_file}


def _is_narrower(earlier: Entry, later: Entry) -> bool:
    if later.names_the_file:
        return False
    return earlier.size < later.size or (later.is_for_folder and not earlier.is_for_folder)


def read_settings(folder: Path, names: Collection[str]) -> FolderSettings:
    """A pattern that matches none of `names` is refused, because the document that it meant would be open to all."""
    found = sorted(file for file in folder.rglob("[Tt][Ee][Nn][Oo][Nn].*") if _is_settings(file))
    if not found:
        return FolderSettings()
    file = folder / found[0].name
    if found != [file] or file.suffix.lower() not in SETTINGS_SUFFIXES:
        stray = next((one for one in found if one != file), file)
        raise UsageError(f"{stray} would not be read. Keep all settings in one file, {folder / 'tenon.yaml'}.")
    try:
        data = _known_keys(_load(decode(file.read_bytes(), str(file))) or {})
        if isinstance(data, dict) and str(data.get("version")).isdecimal() and int(data["version"]) > FORMAT_VERSION:
            raise UsageError(f"{file} has format version {data['version']}; this Tenon reads {FORMAT_VERSION}.")
        settings = FolderSettings.model_validate(data)
    except (yaml.YAMLError, ValidationError, InputError, RecursionError) as error:
        raise UsageError(f"{file}: {_explained(error)}") from None
    for pattern in settings.documents:
        if not any(_matches(name, pattern) for name in names):
            raise UsageError(f'{file}: "{pattern}" matches no document. Correct it or take it out.')
    return settings


def front_matter(text: str) -> dict[str, Any]:
    """Keys that are not labels belong to other tools, unless they look like a mistyped limit on readers."""
    if not (match := FRONT_MATTER.match(text)):
        return {}
    try:
        data = _known_keys(_load(re.sub(r"(?m)^(\w+)(?:：|:(?=\S))", r"\1: ", match[1])))
        if not isinstance(data, dict):
            raise InputError("it is not a list of keys and values")
        for key in data.keys() - Labels.model_fields.keys():
            if meant := get_close_matches(key, ["roles", "departments"], cutoff=0.8):
                raise InputError(f'"{key}" may be meant as "{meant[0]}"; correct or rename it')
        known = {key: value for key, value in data.items() if key in Labels.model_fields}
        return Labels.model_validate(known).model_dump(exclude_none=True)
    except (yaml.YAMLError, ValidationError, InputError, RecursionError) as error:
        raise InputError(f"Its front matter cannot be used: {_explained(error)}") from None


def _is_settings(file: Path) -> bool:
    return "".join(file.suffixes).lower().removesuffix(".txt") in SETTINGS_SUFFIXES  # Notepad adds .txt.


def _load(text: str) -> Any:
    return yaml.load(text, yaml.BaseLoader)  # Every value as text: version 1.10 is not 1.1, nor the role "no" False.


def _matches(name: str, pattern: str) -> bool:
    name = name.casefold()
    pattern = _plain_pattern(pattern)
    return any(name == one or fnmatchcase(name, one) for one in (pattern, f"{pattern}/*"))


def _plain_pattern(pattern: str) -> str:
    return pattern.casefold().replace("\\", "/").removeprefix("./").strip("/")


def _explained(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{': '.join(map(str, first['loc']))}: {first['msg'].removeprefix('Value error, ')}".lstrip(": ")
    return one_line(error)
