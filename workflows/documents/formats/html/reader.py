"""HTML as the text that a reader sees: one line for each block, and for each row of a table."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from workflows.documents.document import DocumentLine
from workflows.documents.encoding import declared_encoding
from workflows.documents.formats.grid import GridCell, table_lines
from workflows.documents.formats.html.styles import Style, StyleSheet, styled
from workflows.documents.formats.html.tokens import tokens
from workflows.documents.formats.typography import Font, as_seen, checkbox, fraction, list_number, root, scripted

_CHARSET = re.compile(
    rb"""<!--.*?(?:-->|\Z)|<(?:meta\s[^<>]{0,200}?charset|\?xml\s[^<>]{0,200}?encoding)\s*=\s*["']?\s*([\w:.-]+)""",
    re.IGNORECASE | re.DOTALL,
)
_BLOCK = re.compile(
    "address|article|aside|blockquote|body|br|caption|center|d[dlt]|details|div|fieldset|figcaption|figure|footer|form"
    "|h[1-6r]|header|legend|li|main|nav|[ou]l|p|pre|section|summary|table|title|t[dhr]"
)
_VOID = re.compile("area|base|br|col|embed|hr|img|input|link|meta|param|source|track|wbr")
_MATH = re.compile("m(?:ath|row|i|n|o|text|style|frac|sqrt|root|sub|sup|subsup|under|over|underover)")
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_CELLS = ("td", "th")
_ROW_GROUPS = ("thead", "tbody", "tfoot")
_IMPLIED_ENDS = {
    **dict.fromkeys(_CELLS, (_CELLS, ("table",))),
    **dict.fromkeys(_ROW_GROUPS, ((*_ROW_GROUPS, "caption"), ("table",))),
    **dict.fromkeys(("dd", "dt"), (("dd", "dt"), ("dl", "table"))),
    **dict.fromkeys(_HEADINGS, (_HEADINGS, ("table",))),
    "tr": (("tr", "caption"), ("table",)),
    "li": (("li",), ("ol", "ul", "table")),
    "option": (("option",), ("select",)),
}
"""For a start tag: the open elements that it ends, unless one of the others was opened inside them."""
_MAX_NESTING = 40  # Of tables and equations, whose text is copied at each level.
_MAX_COLUMNS = 1_000
_SPACES = re.compile(r"[ \t\n\r\f]+")
_UNSEEN_CHARACTERS = re.compile("[\xad\u200b\u2060-\u2064\ufeff]")
_WRAP_IN_CHINESE = re.compile(r"(?<=[\u3001-\u9fff\uff00-\uffef])\n[ \t]*(?=[\u3001-\u9fff\uff00-\uffef])")


def page_encoding(data: bytes) -> str | None:
    charset = next((match[1] for match in _CHARSET.finditer(data, 0, 65_536) if match[1]), b"")
    return declared_encoding(data, charset.decode())


def html_lines(html: str, picture_text: Callable[[str], str] = lambda source: "") -> Iterator[DocumentLine]:
    """`picture_text` reads the picture at an address."""
    reader = _HtmlReader(StyleSheet(html), _reversed_lengths(html) if "reversed" in html else [])
    lines = reader.lines
    for token in tokens(html):
        if isinstance(token, str):
            reader.write(token)
        elif token.attributes is None:
            reader.end(token.name)
        else:
            reader.start(token.name, token.attributes)
            if source := reader.seen_picture:
                reader.add_lines(picture_text(source))
        if lines:
            yield from lines
            lines.clear()
    reader.close_to(1)
    reader.end_line()
    yield from lines


@dataclass
class _HtmlTable:
    cells: list[GridCell] = field(default_factory=list)
    row: int = 0
    column: int = 0
    covered: dict[int, tuple[int, int]] = field(default_factory=dict)
    """For a column where a merged cell starts: its last row, and the column after it."""

    def add_cell(self, attributes: dict[str, str]) -> GridCell:
        while self.covered.get(self.column, (-1, 0))[0] >= self.row:
            self.column = self.covered[self.column][1]
        self.cells.append(cell := GridCell(self.row, self.column, [], _integer(attributes, "rowspan", 1) or 65_534))
        self.column += max(_integer(attributes, "colspan", 1), 1)
        if cell.height > 1 and len(self.covered) < _MAX_COLUMNS:
            self.covered[cell.column] = self.row + cell.height - 1, self.column
        return cell


@dataclass
class _List:
    next_number: int
    step: int


@dataclass(slots=True)
class _Element:
    tag: str
    style: Style
    is_block: bool = False
    state: _HtmlTable | _List | list[str] | None = None
    """A list of texts holds the terms of an equation, or the options of a `<select>` with the chosen one first."""


class _HtmlReader:
    """No step searches the open elements, so the cost is the same however many are never closed."""

    def __init__(self, sheet: StyleSheet, reversed_lengths: list[int]) -> None:
        self.sheet, self.reversed_lengths = sheet, iter(reversed_lengths)
        self.stack = [_Element("", Style())]
        self.depths: defaultdict[str, list[int]] = defaultdict(list)
        self.lines: list[DocumentLine] = []
        self.pieces: list[str] = []
        self.label = ""
        self.seen_picture = ""
        """The address of the picture that the last start tag showed."""
        self.outer: list[tuple[int, list[DocumentLine], list[str]]] = []
        """For each open element that collects its own text: its depth, and the lines and pieces around it."""

    def write(self, text: str) -> None:
        style = self.stack[-1].style
        if style.is_seen:
            text = as_seen(_UNSEEN_CHARACTERS.sub("", text), Font(style.font, style.script))
            # Spaces and line ends that must be kept stand as characters that `end_line` does not collapse.
            self.pieces.append(text.translate({32: "\xa0", 10: "\u2028"}) if style.preformatted else text)

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "ol" and "reversed" in attributes:
            attributes.setdefault("start", str(next(self.reversed_lengths, 1)))
        if tag in _IMPLIED_ENDS:
            self._close(*_IMPLIED_ENDS[tag])
        if _BLOCK.fullmatch(tag) and tag != "br":
            self._close(("p", "title"), ("table",))
        if len(self.outer) >= _MAX_NESTING and (tag == "table" or _MATH.fullmatch(tag)):
            self.close_to(self.outer[-1][0])
            self._close(("table",) if tag == "table" else (), ())
        declarations = self.sheet.declarations_for(tag, attributes)
        element = _Element(tag, styled(self.stack[-1].style, declarations))
        if not element.style.removed:
            element.is_block = bool(_BLOCK.fullmatch(tag)) or declarations.get("display") == "block"
            if element.is_block:
                self.end_line()
            self._begin(element, attributes)
        self.depths[tag].append(len(self.stack))
        self.stack.append(element)
        self.seen_picture = attributes.get("src", "") if tag == "img" and element.style.is_seen else ""
        if tag == "input":
            self.write(_input_text(attributes))
        if _VOID.fullmatch(tag):
            self.close_to(len(self.stack) - 1)

    def end(self, tag: str) -> None:
        if tag in ("p", "br") and not self.depths[tag] and not self.stack[-1].style.removed:
            self.end_line()
        elif tag not in ("body", "html"):
            self._close(_HEADINGS if tag in _HEADINGS else (tag,), ("table",))

    def add_lines(self, text: str) -> None:
        if text:
            self.end_line()
            self.lines += map(DocumentLine, text.splitlines())

    def end_line(self) -> None:
        if not self.pieces:
            return
        text = _SPACES.sub(" ", _WRAP_IN_CHINESE.sub("", "".join(self.pieces))).strip(" \u2028")
        text = text.replace("\xa0", " ").replace("\u2028", "\n")
        self.pieces.clear()
        if text.strip():
            heading = self.stack[self._depth_of(_HEADINGS)].tag
            text = text.rstrip() if self.stack[-1].style.preformatted else text.strip()
            self.lines.append(DocumentLine(self.label + text, int(heading[1]) if heading else None))
            self.label = ""

    def close_to(self, depth: int) -> None:
        while len(self.stack) > depth:
            element, collected = self.stack[-1], []
            collects = self.outer and self.outer[-1][0] == len(self.stack) - 1
            if element.is_block or collects:
                self.end_line()
            if collects:
                collected, (_, self.lines, self.pieces) = self.lines, self.outer.pop()
            self.depths[self.stack.pop().tag].pop()
            if not element.style.removed:
                self._finish(element, " ".join(line.text for line in collected) if element.tag not in _CELLS else "")

    def _begin(self, element: _Element, attributes: dict[str, str]) -> None:
        tag = element.tag
        if tag == "table":
            element.state = _HtmlTable()
        elif tag in ("tr", *_CELLS) and isinstance(table := self._state_of("table"), _HtmlTable):
            if tag == "tr":
                table.row, table.column = table.row + 1, 0
            else:
                self._collect(table.add_cell(attributes).lines)
        elif tag in ("ol", "ul"):
            element.state = _List(_integer(attributes, "start", 1), -1 if "reversed" in attributes else 1)
        elif tag == "li" and isinstance(items := self._state_of("ol", "ul"), _List):
            count = _integer(attributes, "value", items.next_number)
            items.next_number = count + items.step
            self.label = f"{number}. " if (number := list_number(count, element.style.list_style)) else ""
        elif tag in ("select", "option") or _MATH.fullmatch(tag):
            element.state = []
            if "selected" in attributes and isinstance(options := self._state_of("select"), list):
                options.clear()
            self._collect([])

    def _finish(self, element: _Element, text: str) -> None:
        parent = self._state_of("select") if element.tag == "option" else self.stack[-1].state
        if isinstance(element.state, _HtmlTable):
            self.lines.extend(table_lines(element.state.cells))
        elif element.tag == "li":
            self.label = ""
        elif element.tag == "select" and isinstance(element.state, list):
            self.pieces.append(f" {''.join(element.state[:1])} ")
        elif isinstance(element.state, list):
            term = _equation(element.tag, element.state) + text
            (parent if isinstance(parent, list) else self.pieces).append(term)

    def _collect(self, lines: list[DocumentLine]) -> None:
        self.outer.append((len(self.stack), self.lines, self.pieces))
        self.lines, self.pieces = lines, []

    def _close(self, tags: tuple[str, ...], barriers: tuple[str, ...]) -> None:
        if (depth := self._depth_of(tags)) and depth >= self._depth_of(barriers):
            self.close_to(depth)

    def _depth_of(self, tags: tuple[str, ...]) -> int:
        """That of the innermost open element with one of these tags, or 0."""
        return max([self.depths[tag][-1] for tag in tags if self.depths[tag]], default=0)

    def _state_of(self, *tags: str) -> object:
        return self.stack[self._depth_of(tags)].state


def _reversed_lengths(html: str) -> list[int]:
    """The number of items in each list that counts down, which is its first number."""
    lengths, lists = list[list[int]](), [[0]]
    for tag in (token for token in tokens(html) if not isinstance(token, str)):
        if tag.name in ("ol", "ul") and tag.attributes is not None:
            lists.append([0])
            lengths += lists[-1:] if tag.name == "ol" and "reversed" in tag.attributes else []
        elif tag.name in ("ol", "ul") and len(lists) > 1:
            lists.pop()
        elif tag.name == "li" and tag.attributes is not None:
            lists[-1][0] += 1
    return [length for [length] in lengths]


def _input_text(attributes: dict[str, str]) -> str:
    kind = attributes.get("type", "").lower()
    if kind in ("checkbox", "radio"):
        return f" {checkbox('checked' in attributes)} "
    return "" if kind in ("hidden", "password") else f" {attributes.get('value', '')} "


def _equation(tag: str, terms: list[str]) -> str:
    match tag, terms:
        case "mfrac", [numerator, denominator]:
            return fraction(numerator, denominator)
        case "msqrt", _:
            return root("".join(terms))
        case "mroot", [radicand, degree]:
            return root(radicand, degree)
        case "msup" | "mover", [base, above]:
            return scripted(base, above=above)
        case "msub" | "munder" | "msubsup" | "munderover", [_, _] | [_, _, _]:
            return scripted(*terms)
    return "".join(terms)


def _integer(attributes: dict[str, str], name: str, default: int) -> int:
    digits = re.match(r"\s*(-?[0-9]{1,9})", attributes.get(name, ""))
    return int(digits[1]) if digits else default
