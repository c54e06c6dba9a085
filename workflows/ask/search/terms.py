"""Text → the terms that BM25 counts: stems for English; for Chinese, words, pairs of characters and characters.

Pairs and characters match where the segmenter cuts a question and a clause differently.
"""

import re
import unicodedata
from functools import lru_cache
from hashlib import blake2b
from itertools import groupby

import rjieba
import Stemmer

HAN = re.compile("[\u3400-\u9fff]+")
_RUN = re.compile("[\u3400-\u9fff]+|[^\\W_\u3400-\u9fff]+")

# Words that make a sentence a question, and say nothing of its subject.
_CHINESE_STOP = """的 了 吗 呢 吧 啊 呀 是 在 有 和 与 或 我 你 您 他 她 我们 这 那 这个 那个 能 要 会 该 还 哪 谁 啥 咋
什么 哪些 如何 怎么 怎样 怎么办 怎么样 是否 能否 可以 应当 应该 需要 为什么 是不是 有没有 能不能 可不可以 多少 多久
何种 哪里 请问 你好 您好 如果 情况"""
_ENGLISH_STOP = """a about am an and any are as at be been by can could did do does for from get got had has have how i
if in is it its many may me much must my of on or our please s shall should so t that the their them there they this to
us was we were what when where which who why will with would you your"""
_STOP = frozenset([*_CHINESE_STOP.split(), *_ENGLISH_STOP.split()])


def normal(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def words(text: str) -> list[str]:
    """The words that carry meaning, in order."""
    found = (rjieba.cut(run) if HAN.match(run) else [run] for run in _RUN.findall(normal(text)))
    return [word for run in found for word in run if word not in _STOP]


def terms(text: str) -> list[str]:
    found: list[str] = []
    for run in _RUN.findall(normal(text)):
        if not HAN.match(run):
            found += [] if run in _STOP else [stem(run)]
            continue
        found += [word for word in rjieba.cut_for_search(run) if word not in _STOP]
        for stopped, group in groupby(rjieba.cut(run), _STOP.__contains__):
            if not stopped:
                stretch = "".join(group)
                found += [stretch[at : at + 2] for at in range(max(len(stretch) - 1, 1))]
                found += stretch
    return found


@lru_cache(maxsize=100_000)
def stem(word: str) -> str:
    return str(Stemmer.Stemmer("english", 0).stemWord(word))  # One each time: a stemmer is not thread-safe.


@lru_cache(maxsize=300_000)
def key(text: str) -> int:
    """A stable 63-bit number for a term or a passage, so that documents are indexed with no shared vocabulary."""
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=8).digest()) >> 1
