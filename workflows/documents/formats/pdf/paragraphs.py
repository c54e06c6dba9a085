"""Lines that stand one below the other, and belong together: an address, or a name that wraps."""

from collections.abc import Iterator
from dataclasses import replace

from workflows.documents.formats.pdf.fragments import Fragment, is_number, merged, rows_of, unwrapped

_MAX_PITCH = 1.45
_MAX_WRAPPED_LINES = 4


def with_paragraphs(fragments: list[Fragment]) -> list[Fragment]:
    """A paragraph that stands beside a ruled table becomes one block, so that the table cannot cut it in two."""
    tables = [part for part in fragments if part.table]
    if not tables:
        return fragments
    rows = [_with_values(row) for row in rows_of([part for part in fragments if not part.table])]
    row_of = _row_of(rows)
    kept = list(tables)
    for stack in _aligned_stacks([part for row in rows for part in row]):
        first = stack[0]
        depth = stack[-1].baseline - first.baseline
        is_beside = any(-table.depth < table.middle - first.middle < depth for table in tables)
        if depth and is_beside and not _is_column(stack, row_of):
            lines = tuple(part.line for part in stack)
            kept.append(replace(first, right=max(part.right for part in stack), table=lines, depth=depth))
        else:
            kept += stack
    return kept


def with_wrapped_values(fragments: list[Fragment]) -> list[Fragment]:
    """A label's value stays in one piece, wherever the page is then cut into columns."""
    return _with_stacks_joined(rows_of(fragments), only_values=True)


def with_wrapped_cells(rows: list[list[Fragment]]) -> list[list[Fragment]]:
    """A few lines with other text beside them become one cell, or that text would come between them."""
    return rows_of(_with_stacks_joined(rows, only_values=False))


def _with_stacks_joined(rows: list[list[Fragment]], *, only_values: bool) -> list[Fragment]:
    row_of = _row_of(rows)
    fragments = [part for row in rows for part in row]
    kept = [part for part in fragments if part.table]
    for stack in _drawn_stacks(fragments):
        is_wrapped = 1 < len(stack) <= _MAX_WRAPPED_LINES and _is_wrapped(stack, row_of)
        if is_wrapped and (not only_values or _is_value(stack, row_of[stack[0]])):
            line = unwrapped([part.line for part in stack])
            right = max(part.right for part in stack)
            kept.append(replace(stack[0], line=line, right=right, baseline=_baseline(stack, row_of, rows)))
        else:
            kept += stack
    return kept


def _is_value(stack: list[Fragment], row: list[Fragment]) -> bool:
    first = stack[0]
    labels = (part for part in row if part.line.text.endswith((":", "：")))
    return stack[1].left > first.left + first.size or any(
        0 < first.left - part.right < 2 * part.size for part in labels
    )


def _baseline(stack: list[Fragment], row_of: dict[Fragment, list[Fragment]], rows: list[list[Fragment]]) -> float:
    """That of its row, which may stand beside its first line, its middle or its last."""
    if len(row_of[stack[0]]) > 1:
        return stack[0].baseline
    own = set(stack)
    near = (row for row in rows if stack[0].middle < row[0].middle < stack[-1].baseline)
    beside = [[part for part in row if part not in own] for row in near]
    return (max(beside, key=len, default=[]) or stack)[0].baseline


def _with_values(row: list[Fragment]) -> list[Fragment]:
    """A label and the value close behind it are one line of a paragraph."""
    parts = row[:1]
    for part in row[1:]:
        if parts[-1].line.text.endswith((":", "：")) and 0 < part.left - parts[-1].right < 1.5 * part.size:
            parts[-1] = merged([parts[-1], part])
        else:
            parts.append(part)
    return parts


def _aligned_stacks(fragments: list[Fragment]) -> list[list[Fragment]]:
    """Lines that start at one margin, in whatever order they were drawn."""
    stacks: list[list[Fragment]] = []
    latest: dict[int, list[Fragment]] = {}
    for part in sorted(fragments, key=lambda part: part.baseline):
        margin = round(part.left)
        near = (latest[at] for at in (margin, margin - 1, margin + 1) if at in latest)
        stack = next((stack for stack in near if _is_next_line(stack[-1], part) or _is_title(stack, part)), [])
        if not stack:
            stacks.append(stack)
        stack.append(part)
        latest[margin] = stack
    return stacks


def _drawn_stacks(fragments: list[Fragment]) -> Iterator[list[Fragment]]:
    stack: list[Fragment] = []
    for part in sorted((part for part in fragments if not part.table), key=lambda part: part.order):
        if stack and not (
            part.order == (stack[-1].last_order or stack[-1].order) + 1 and _is_next_line(stack[-1], part)
        ):
            yield stack
            stack = []
        stack.append(part)
    if stack:
        yield stack


def _is_next_line(above: Fragment, part: Fragment) -> bool:
    is_under_value = ": " in above.line.text and above.left + 2 * part.size < part.left < above.right
    is_aligned = is_under_value or abs(part.left - above.left) < 0.3 * part.size
    is_alike = is_aligned and abs(part.size - above.size) < 0.1 * part.size
    return is_alike and 0.8 < (part.baseline - above.baseline) / part.size < _MAX_PITCH


def _is_title(stack: list[Fragment], part: Fragment) -> bool:
    is_near = part.baseline - stack[0].baseline < 2 * _MAX_PITCH * part.size
    return len(stack) == 1 and stack[0].line.text.endswith((":", "：")) and is_near


def _row_of(rows: list[list[Fragment]]) -> dict[Fragment, list[Fragment]]:
    return {part: row for row in rows for part in row}


def _is_column(stack: list[Fragment], row_of: dict[Fragment, list[Fragment]]) -> bool:
    """Whether two of its lines stand level with the lines of another column, as labels do with their values."""
    beside = [
        [other for other in row_of[part] if other is not part and abs(other.middle - part.middle) < 0.2 * part.size]
        for part in stack
    ]
    return any(a.left < b.right and b.left < a.right for a in beside[0] for row in beside[1:] for b in row)


def _is_wrapped(stack: list[Fragment], row_of: dict[Fragment, list[Fragment]]) -> bool:
    texts = [part.line.text for part in stack]
    has_label = texts[0].endswith((":", "：")) or any(":" in text or "：" in text for text in texts[1:])
    if has_label or all(map(is_number, texts)):
        return False
    is_cut = any(row_of[part][-1] is not part for part in stack[:-1])
    is_cut = is_cut or any(row_of[part][0] is not part for part in stack[1:])
    return is_cut and not _is_column(stack, row_of)
