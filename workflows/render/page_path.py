"""Where a page may be written."""

import os
import re
from pathlib import Path

from workflows.core.errors import UsageError

_HEAD_BYTES = 16_384
# The head of templates/page.html, as every release has written it.
_OUR_HEAD = re.compile(r"""content="default-src 'none';.*<title>[^<]* · Tenon</title>""".encode(), re.DOTALL)


def check_page_path(path: str | os.PathLike[str]) -> None:
    """Raise UsageError if a page at `path` would replace anything but a page that Tenon wrote."""
    file = Path(path).expanduser()
    if file.is_dir():
        raise UsageError(f"{file} is a folder. Name the page, such as {file / 'flow.html'}.")
    if not (file.is_file() and file.stat().st_size):
        return
    if file.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{file} exists and is not an HTML page. Give a name that ends in .html.")
    with file.open("rb") as page:
        if not _OUR_HEAD.search(page.read(_HEAD_BYTES)):
            raise UsageError(f"{file} exists, and Tenon did not write it. Give the page another name.")


def check_report_path(flag: str, file: Path) -> None:
    """For a page that is written after long work, which a mistake in its name must not wait for."""
    if file.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{flag} must be a file that ends in .html, and {file} is not.")
    if not file.parent.is_dir():
        raise UsageError(f"Cannot write {file}: there is no folder {file.parent}.")
    check_page_path(file)
