"""The templates' environment. Every value is escaped, so a user's or a model's text stays text."""

import base64
import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from workflows.core.pointer import to_json
from workflows.core.privacy import private_opener
from workflows.render import formatting, marks, verdicts, words
from workflows.render.banner import banner_of
from workflows.render.folding import pieces_of
from workflows.render.layout import lay_out
from workflows.render.page_path import check_page_path

_TEMPLATES = Path(__file__).with_name("templates")


def render(template: str, **values: Any) -> str:
    return encodable("".join(stream(template, **values)))


def stream(template: str, **values: Any) -> Iterator[str]:
    return _environment().get_template(template).generate(values)


def encodable(page: str) -> str:
    """Half of a surrogate pair, which JSON can hold and UTF-8 cannot, is shown as its escape."""
    return page.encode(errors="backslashreplace").decode()


def write_page(pieces: Iterable[str], path: str | os.PathLike[str]) -> Path:
    """Write a page, replacing an earlier page of Tenon's but never another file."""
    file = Path(path).expanduser()
    check_page_path(file)
    file.parent.mkdir(parents=True, exist_ok=True)
    with open(file, "w", encoding="utf-8", errors="backslashreplace", newline="", opener=private_opener) as page:
        page.writelines(pieces)
    return file


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(asset=_asset, asset_hash=asset_hash, banner_of=banner_of, lay_out=lay_out, marks=marks)
    environment.globals.update(_=words.phrase, pieces_of=pieces_of, verdicts=verdicts)
    environment.filters.update(
        arguments=formatting.arguments,
        base64=lambda text: _base64(encodable(text).encode()),
        brief=formatting.brief,
        call_in=verdicts.call_in,
        count=words.count,
        docstring=_docstring,
        duration=formatting.duration,
        json=to_json,
        moment=lambda at: datetime.fromtimestamp(at).astimezone().strftime("%Y-%m-%d %H:%M:%S %Z"),
        percent=formatting.percent,
        script_json=_script_json,
    )
    return environment


def asset_hash(name: str) -> str:
    """What a content security policy knows an inline script by."""
    return _base64(hashlib.sha256(_asset(name).encode()).digest())


@cache
def _asset(name: str) -> Markup:
    return Markup((_TEMPLATES / name).read_text(encoding="utf-8"))


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _script_json(data: Any) -> Markup:
    """JSON that cannot end its <script> or open a comment in it. Jinja's own tojson would escape Chinese too."""
    return Markup(to_json(data).replace("</", "<\\/").replace("<!", "\\u003c!"))


def _docstring(text: str) -> Markup:
    """Backticks become code, and lines that were broken only to fit the source file are joined."""
    joined = re.sub(r"(?m)^(\S.{59,})\n(?=[\w`])", r"\1 ", text)
    return Markup(re.sub(r"`+([^`\n]+)`+", r"<code>\1</code>", str(escape(joined))))
