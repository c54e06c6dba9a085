"""Prompts are Jinja files, `prompts/LANGUAGE/NAME.txt`. Values are inserted as text and never rendered again."""

import os
import re
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from jinja2 import FileSystemLoader, StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from workflows.core.errors import UsageError, one_line
from workflows.core.pointer import to_json
from workflows.core.settings import RESOURCES

Language = Literal["en", "zh"]

_HAN = re.compile("[\u2e80-\u2fd5\u3400-\u9fff]")
_WORD = re.compile("[A-Za-z]+")


def language_of(text: str) -> Language:
    """Chinese where Han characters outnumber Latin words, so that a quoted name does not decide."""
    return "zh" if len(_HAN.findall(text)) > len(_WORD.findall(text)) else "en"


class Prompts:
    """The built-in prompts. A file in `folder`, as `LANGUAGE/NAME.txt` or `NAME.txt`, replaces the one of its name."""

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self.folders = [RESOURCES / "prompts"]
        self._found: dict[tuple[str, Language], tuple[Path, str]] = {}
        if folder is not None:
            self.folders.insert(0, self._checked(Path(folder)))

    def render(self, name: str, language: Language, /, **values: Any) -> str:
        if (name, language) not in self._found:
            files = [(folder, file) for folder in self.folders for file in (f"{language}/{name}.txt", f"{name}.txt")]
            self._found[name, language] = next((folder, file) for folder, file in files if (folder / file).is_file())
        folder, file = self._found[name, language]
        try:
            return _environment(tuple(self.folders[self.folders.index(folder) :])).get_template(file).render(values)
        except (TemplateError, UnicodeError) as error:
            raise UsageError(
                f"The prompt {folder / file} is broken: {one_line(error)}. It can use: {', '.join(values)}."
            ) from error

    def sources(self, prefix: str = "") -> list[str]:
        """The text of every prompt whose name starts with `prefix`, to tell whether any has changed."""
        files = [file for folder in self.folders for file in sorted(folder.rglob(f"{prefix}*.txt"))]
        return [file.read_text(encoding="utf-8-sig", errors="replace") for file in files]

    def _checked(self, folder: Path) -> Path:
        if not folder.is_dir():
            raise UsageError(f"There is no prompts folder {folder}.")
        known = sorted({file.name for file in self.folders[-1].rglob("*.txt")})
        if not any(file.name in known for file in (*folder.glob("*.txt"), *folder.glob("??/*.txt"))):
            raise UsageError(f"{folder} holds no prompt. Its files can be named: {', '.join(known)}.")
        return folder.resolve()


@lru_cache(maxsize=32)
def _environment(folders: tuple[Path, ...]) -> SandboxedEnvironment:
    environment = SandboxedEnvironment(
        loader=FileSystemLoader(folders, encoding="utf-8-sig"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["json"] = to_json  # Jinja's own tojson escapes Chinese.
    return environment
