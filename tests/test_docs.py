"""Every page's Python blocks run, its links lead somewhere, and a reader can find it."""

import ast
import inspect
import re
import sys
from pathlib import Path
from types import ModuleType

import pytest
import yaml
from markdown import Markdown

ROOT = Path(__file__).resolve().parents[1]
READMES = [ROOT / "README.md", ROOT / "README.zh.md"]
GUIDES = sorted(ROOT.glob("docs/*.md"))
PAGES = [*READMES, ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *GUIDES]
BLOCK = re.compile(r"^(`{3,})python\n(.*?)^\1$", re.MULTILINE | re.DOTALL)


@pytest.mark.model
@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.stem
)
async def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TENON_MODEL", "smollm2-135m")
    module = ModuleType(f"page_{page.stem}")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    for _, source in BLOCK.findall(page.read_text("utf-8")):
        if file := re.match(r"# (\w+\.py)\n", source):  # The reader saves this block, and later ones import it.
            (tmp_path / file[1]).write_text(source, encoding="utf-8")
            monkeypatch.syspath_prepend(tmp_path)
            continue
        result = eval(compile(source, page.name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), vars(module))
        if inspect.isawaitable(result):
            await result


def anchors(page):
    converter = Markdown(extensions=["toc", "pymdownx.superfences"])
    return re.findall(r'<h\d id="([^"]+)"', converter.convert(page.read_text("utf-8")))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_files_and_headings(page):
    """The site's build checks only the links between guides, not those of a README or those that leave docs/."""
    prose = re.sub(r"(`+).*?\1", "", page.read_text("utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_navigation_holds_every_guide_once():
    sections = yaml.safe_load((ROOT / "docs/site.yml").read_text("utf-8"))["nav"]
    listed = [name for section in sections for names in section.values() for name in names]
    assert sorted(listed) == [guide.name for guide in GUIDES]


def test_the_overview_lists_every_guide():
    overview = (ROOT / "docs/index.md").read_text("utf-8")
    assert [guide.name for guide in GUIDES if f"]({guide.name})" not in overview] == ["index.md"]
