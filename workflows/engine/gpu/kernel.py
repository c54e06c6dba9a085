"""Flash attention that reads each page where it lies.

torch's paged kernel needs blocks of 256 tokens, which could not be shared token by token as our pages are.
"""

import triton
import triton.language as tl


@triton.jit(do_not_specialize=["window", "capacity", "tokens"])  # type: ignore[untyped-decorator]
def attend(
    query: tl.tensor,  # (token, head, size)
    stored: tl.tensor,  # (head, page, size), with the keys' heads before the values'
    tiles: tl.tensor,  # See kernel_inputs.
    table: tl.tensor,
    attended: tl.tensor,  # (split, token, head, size)
    totals: tl.tensor,  # (split, token, head): the logarithm of each softmax's total
    scale: tl.tensor,
    window: tl.tensor,
    capacity: tl.tensor,
    tokens: tl.tensor,
    KV_HEADS: tl.constexpr,
    REPEATS: tl.constexpr,
    SIZE: tl.constexpr,
    PADDED_SIZE: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """One program takes a tile of tokens, all the heads that share one key head, and one split of the pages."""
    tile = tiles + 4 * tl.program_id(0)
    kv_head = tl.program_id(1)
    split = tl.program_id(2)
    first_token = tl.load(tile)
    count = tl.load(tile + 1)
    table_start = tl.load(tile + 2)
    length = tl.load(tile + 3)

    token = tl.arange(0, ROWS) // REPEATS
    position = length - count + token
    row = ((first_token + token) * KV_HEADS + kv_head) * REPEATS + tl.arange(0, ROWS) % REPEATS
    within = tl.arange(0, PADDED_SIZE)[None, :]
    is_real = (token < count)[:, None] & (within < SIZE)
    rows = tl.load(query + row[:, None] * SIZE + within, mask=is_real, other=0.0)
    all_keys = stored + kv_head.to(tl.int64) * capacity * SIZE
    all_values = stored + (KV_HEADS + kv_head).to(tl.int64) * capacity * SIZE

    oldest = tl.maximum(length - count - window + 1, 0)
    share = tl.cdiv(length - oldest, tl.num_programs(2) * COLUMNS) * COLUMNS
    begin = oldest + split * share
    end = tl.minimum(begin + share, length)

    top = tl.full([ROWS], -1e30, tl.float32)  # Finite, so that a row that has seen nothing yet gives no NaN.
    total = tl.zeros([ROWS], tl.float32)
    output = tl.zeros([ROWS, PADDED_SIZE], tl.float32)
    for start in range(begin, end, COLUMNS):
        column = start + tl.arange(0, COLUMNS)
        page = tl.load(table + table_start + column, mask=column < end, other=0)
        offsets = page.to(tl.int64)[:, None] * SIZE + within
        is_stored = (column < end)[:, None] & (within < SIZE)
        keys = tl.load(all_keys + offsets, mask=is_stored, other=0.0)
        values = tl.load(all_values + offsets, mask=is_stored, other=0.0)
        back = position[:, None] - column[None, :]
        is_seen = (back >= 0) & (back < window) & (column < end)[None, :]
        scores = tl.where(is_seen, tl.dot(rows, tl.trans(keys), input_precision="ieee") * scale, float("-inf"))
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights = tl.exp(scores - new_top[:, None])
        kept = tl.exp(top - new_top)
        total = total * kept + tl.sum(weights, 1)
        output = tl.dot(weights.to(values.dtype), values, output * kept[:, None], input_precision="ieee")
        top = new_top

    total = tl.maximum(total, 1e-30)
    place = split.to(tl.int64) * tokens * KV_HEADS * REPEATS + row
    tl.store(attended + place[:, None] * SIZE + within, output / total[:, None], mask=is_real)
    tl.store(totals + place, top + tl.log(total), mask=token < count)
