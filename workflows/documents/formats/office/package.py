"""What DOCX, PPTX, XLSX and ODS files share: each is a ZIP archive of XML parts."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple
from urllib.parse import unquote
from zipfile import ZipFile

from lxml import etree

from workflows.core.errors import InputError
from workflows.documents.encoding import opened
from workflows.documents.formats.damage import damage_reported, locked
from workflows.documents.signatures import OLE

Node = Any
"""An element of lxml."""

R = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"
FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"
_STRICT_NAMESPACE = re.compile(rb"""(?<==["'])http://purl\.oclc\.org/ooxml/(\w+)/""")
_PARSING = {"resolve_entities": False, "remove_comments": True, "remove_pis": True, "huge_tree": True}


class Link(NamedTuple):
    kind: str
    """The last word of the relationship's type, such as "styles"."""
    part: str


class Package:
    def __init__(self, archive: ZipFile) -> None:
        self.archive = archive
        self.parts = {name.replace("\\", "/").lstrip("/").lower(): name for name in archive.namelist()}

    def open(self, part: str) -> IO[bytes]:
        return self.archive.open(self.parts.get(part.lower(), part))

    def read(self, part: str) -> bytes:
        with self.open(part) as file:
            return file.read()

    def xml(self, part: str) -> Node:
        """Strict Open XML differs from the usual kind in its namespaces, which are changed to the usual ones."""
        data = _STRICT_NAMESPACE.sub(rb"http://schemas.openxmlformats.org/\1/2006/", self.read(part))
        return etree.fromstring(data.lstrip(), etree.XMLParser(**_PARSING))

    def stream(self, part: str, *tags: str) -> Iterator[Node]:
        """The elements with these tags, in any namespace. Each is freed when the next is asked for."""
        with self.open(part) as file:
            for _, node in etree.iterparse(file, tag=[f"{{*}}{tag}" for tag in tags], **_PARSING):
                yield node
                node.clear()
                while node.getprevious() is not None:
                    del node.getparent()[0]

    def links(self, part: str = "") -> dict[str, Link]:
        """The parts that `part` refers to, by their ids. A link to a part that is missing is left out."""
        folder, name = posixpath.split(part)
        links = {}
        if (listing := posixpath.join(folder, "_rels", f"{name}.rels").lower()) in self.parts:
            for node in self.xml(listing):
                target = unquote(node.get("Target", "")).replace("\\", "/")
                target = posixpath.normpath(posixpath.join("/", folder, target)).lstrip("/")
                if target.lower() in self.parts:
                    links[node.get("Id")] = Link(node.get("Type", "").rpartition("/")[2], target)
        return links

    def linked(self, part: str, kind: str) -> list[str]:
        return [link.part for link in self.links(part).values() if link.kind == kind]

    def main_part(self) -> str:
        if not (parts := self.linked("", "officeDocument")):
            raise ValueError("it has no main part")
        return parts[0]


@contextmanager
def office_package(path: Path, kind: str, max_megabytes: int) -> Iterator[Package]:
    """Pictures and films are never unpacked, so they do not count towards the limit."""
    with opened(path) as file, damage_reported(path, kind):
        if file.read(len(OLE)) == OLE:
            raise locked(path)
        with ZipFile(file) as archive:
            sizes = (part.file_size for part in archive.infolist() if "/media/" not in part.filename)
            if max(sum(sizes), *(part.file_size for part in archive.infolist()), 0) > max_megabytes * 1_000_000:
                raise InputError(f"{path} unpacks to more than the limit of {max_megabytes:,} MB.")
            package, manifest = Package(archive), "meta-inf/manifest.xml"
            if manifest in package.parts and b"encryption-data" in package.read(manifest):
                raise locked(path)
            yield package


def local_name(node: Node) -> str:
    return str(node.tag).rpartition("}")[2]


def is_on(value: str | None) -> bool:
    return value is not None and value not in ("0", "false", "off", "none")
