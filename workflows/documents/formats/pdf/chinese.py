"""Chinese forms spread a word out: down a narrow box (购买方), or across a wide one (金  额)."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from workflows.documents.document import joined
from workflows.documents.formats.pdf.fragments import HAN, Fragment, merged, phrases, rows_of

_UPRIGHT_LABEL = re.compile("([购销][买售货]方|[购销]货单位|[收付]款[人方])(信息)?|密码区|备注")
_HEADING = re.compile(
    "名称|地址|电话|单位|数量|单价|金额|税率|税额|[合小总]计|备注|复核|规格|型号|日期|[甲乙丙]方|校验|验码|开票|收款|[票款]人"
)
_LONE_FIRST = re.compile(rf"{HAN.pattern}(?!{HAN.pattern})")
_MAX_UPRIGHT_CHARACTERS = 8
_MAX_UPRIGHT_PITCH = 4.0
_MAX_TIGHT_PITCH = 1.25
_MAX_HEADING_GAP = 12.0
_MAX_LETTER_GAP = 2.2


def with_whole_words(words: list[Fragment]) -> list[Fragment]:
    if not any(_LONE_FIRST.match(word.line.text) for word in words):
        return words
    for find in (_upright_labels, _spaced_words):
        replaced: dict[Fragment, Fragment | None] = {}
        for parts, whole in find(words):
            replaced.update(dict.fromkeys(parts))
            replaced[parts[0]] = whole
        words = [kept for word in words if (kept := replaced.get(word, word))]
    return words


def _upright_labels(words: list[Fragment]) -> Iterator[tuple[list[Fragment], Fragment]]:
    """A column of a table may hold single characters too, so they must be set tight or spell a known label."""
    for stack in _stacks([word for word in words if HAN.fullmatch(word.line.text)]):
        text = "".join(word.line.text for word in stack)
        labels = [stack[found.start() : found.end()] for found in _UPRIGHT_LABEL.finditer(text)]
        if not labels and 2 < len(stack) <= _MAX_UPRIGHT_CHARACTERS and _is_set_tight(stack, words):
            labels = [stack]
        for label in labels:
            line = joined("", [word.line for word in label])
            depth = label[-1].baseline - label[0].baseline
            yield label, replace(label[0], line=line, depth=depth, is_cell=True, continues=False)


def _stacks(characters: list[Fragment]) -> Iterator[list[Fragment]]:
    columns: list[list[Fragment]] = []
    for character in sorted(characters, key=lambda word: word.left):
        if not columns or character.left - columns[-1][0].left > 0.4 * character.size:
            columns.append([])
        columns[-1].append(character)
    for column in columns:
        stack: list[Fragment] = []
        for character in sorted(column, key=lambda word: word.baseline):
            if stack and character.baseline - stack[-1].baseline > _MAX_UPRIGHT_PITCH * character.size:
                yield stack
                stack = []
            stack.append(character)
        yield stack


def _is_set_tight(stack: list[Fragment], words: list[Fragment]) -> bool:
    if not all(b.order == a.order + 1 and b.middle - a.middle < _MAX_TIGHT_PITCH * a.size for a, b in pairwise(stack)):
        return False
    others = [word.middle for word in words if abs(word.left - stack[0].left) > word.size]
    return not all(any(abs(middle - word.middle) < 0.1 * word.size for middle in others) for word in stack)


def _spaced_words(words: list[Fragment]) -> Iterator[tuple[list[Fragment], Fragment]]:
    for row in rows_of([word for word in words if not word.is_cell]):
        gaps = [_gap_between_lone_characters(*pair) for pair in pairwise(row)]
        is_known = [
            gap < _MAX_HEADING_GAP and bool(_HEADING.fullmatch(a.line.text[-1] + b.line.text[0]))
            for gap, (a, b) in zip(gaps, pairwise(row), strict=True)
        ]
        groups = [[row[0]]]
        for at, word in enumerate(row[1:]):
            is_spread = word.continues and gaps[at] < _MAX_LETTER_GAP and not any(is_known[max(at - 1, 0) : at + 2])
            if not (is_known[at] or is_spread):
                groups.append([])
            groups[-1].append(word)
        for group in groups:
            if len(group) > 1:
                line = joined("", [word.line for word in group])
                yield group, replace(group[0], line=line, right=group[-1].right)


def _gap_between_lone_characters(a: Fragment, b: Fragment) -> float:
    gap = (b.left - a.right) / a.size
    if gap > 0.3 and _LONE_FIRST.match(a.line.text[::-1]) and _LONE_FIRST.match(b.line.text):
        return gap
    return float("inf")


def with_labelled_blocks(fragments: list[Fragment]) -> list[Fragment]:
    """Where no lines are drawn, as in a scan, an upright label still names the text to its right."""
    labels = [part for part in fragments if part.is_cell and part.depth and not part.table]
    while labels:
        top = labels[0].middle - 1.5 * labels[0].size
        bottom = labels[0].middle + labels[0].depth + 1.5 * labels[0].size
        level = sorted((label for label in labels if _is_between(label, top, bottom)), key=lambda label: label.left)
        labels = [label for label in labels if not _is_between(label, top, bottom)]
        texts = [part for part in fragments if top < part.middle < bottom and not (part.table or part.depth)]
        taken = list(level)
        lines = []
        for label, end in zip(level, [*(label.left for label in level[1:]), float("inf")], strict=True):
            beside = [part for part in texts if label.left <= part.left < end]
            lines += [label.line, *(merged(row).line for row in rows_of(phrases(beside)))]
            taken += beside
        block = replace(level[0], right=max(part.right for part in taken), table=tuple(lines), is_cell=False)
        gone = set(taken)
        fragments = [*(part for part in fragments if part not in gone), block]
    return fragments


def _is_between(label: Fragment, top: float, bottom: float) -> bool:
    return top < label.middle + label.depth / 2 < bottom
