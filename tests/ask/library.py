"""A small library of policies, an embedding that needs no weights, and a model that reads as it is told to."""

import json
import re
import zlib

import numpy as np
from llama_index.core.embeddings import BaseEmbedding

from workflows.ask.search.terms import terms
from workflows.llm import ScriptedLLM

MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

FILES = {
    "hr/休假制度.md": """# 休假制度
版本：V2.0
生效日期：2024年1月1日
## 第一章 年假
第一条 员工在试用期内不得请年假。试用期满后，按入职月份折算。
第二条 工作满一年的员工，每年有十天带薪假期。
## 第二章 病假
第三条 请病假应当提交医院的诊断证明。
""",
    "hr/休假制度（2020版）.md": """# 休假制度（2020版）
第一条 工作满一年的员工，每年有五天带薪假期。
第二条 本制度自2020年3月1日起施行。
""",
    "finance/travel.md": """# Travel Policy
## Hotels
Hotel stays are reimbursed up to $180 a night. Minibar charges are not.
## Mileage
Mileage is reimbursed at 60 cents a mile.
""",
    "hr/薪酬.md": """---
roles: [manager]
---
# 薪酬办法
第一条 高管奖金上限为八十万元，代号麒麟计划。
""",
}


def write(folder, files):
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


class WordEmbedding(BaseEmbedding):
    model_name: str = "words"
    seen: list[str] = []  # noqa: RUF012

    def _get_text_embedding(self, text):
        self.seen.append(text)
        places = [zlib.crc32(term.encode()) % 512 for term in terms(text)]
        return np.bincount(np.array(places, int), minlength=512).astype(float).tolist()

    def _get_query_embedding(self, query):
        return self._get_text_embedding(query)

    async def _aget_query_embedding(self, query):
        return self._get_text_embedding(query)


def reader(*pointers, wordings=()):
    """Says that a clause answers if it holds one of `pointers`, then gives `wordings` in turn."""
    left = list(wordings)

    def reply(messages):
        if clause := re.search(r"<clause[^\n]*\n(.*)</clause>", messages[1].content, re.S):
            found = next((words for words in pointers if words in clause[1]), None)
            return json.dumps({"answers": found is not None, "quote": found})
        return json.dumps({"text": left.pop(0)})

    return ScriptedLLM(reply)
