"""Sentences that say something was done, in English and Chinese, held against what really ran."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from workflows.agent.guards.general_facts import is_general_fact

# Each kind of action: how English says that it is done, how Chinese does, and how a tool or a result names it.
# Any submit tool can be said to do an action of the first kind, whatever its name.
_ACTIONS = [
    (
        "submitted|filed|sent|placed|lodged|processed|issued|registered|escalated|forwarded|applied|completed",
        "提交|递交|发送|发出|下单|办理|办好|办妥|受理|登记|上报|转交|申请|处理|提单",
        "submi|file|sen[dt]|place|lodge|process|issue|regist|escalat|forward|appl|complet|ship",
    ),
    (
        r"(?:created|opened|raised|logged)(?= (?:\w+ ){0,3}(?:ticket|case|order|request|application|claim))",
        "(?:创建|建立|生成|新建|开具)(?=[^，。]{0,10}(?:工单|订单|申请))|建单",
        "creat|open|rais",
    ),
    ("refunded|reimbursed", "退款|退还|退回", "refund|reimburs"),
    ("cancell?ed", "取消|撤销", "cancel"),
    ("deleted|removed", "删除|移除", "delet|remov"),
    ("booked|reserved|scheduled", "预订|预定|预约", "book|reserv|schedul"),
    ("paid|transferred|charged|purchased", "支付|付款|转账|扣款|购买", "pay|paid|transfer|charg|purchas|buy|refund"),
]
_GENERAL = 2
_FILLER = r"(?:(?:have|has|had|just|now|already|also|then|all|both|\w+ly|(?:gone|went) ahead and) ){0,5}"
_RECORD = "(?:ticket|case|order|request|application|claim)s?"
_FOR_YOU = "(?:[为帮替给][您你])"
_NOT = "(?:申请|[^，。！？；,;不没未无需将会可能要想请再])"
_SENTENCE = re.compile(r".*?(?:[。！？；\n]|[.!?;](?=\s)|$)")
_CLAUSE = re.compile("[,，:：—]| - | (?:but|so) ")
_UNREAL = re.compile(
    r"\b(?:if|once|when|after|until|unless|whether|before|nothing|no|none|neither|not)\b"
    r"|如果|一旦|是否|若|假如|没有|尚未|并未|无法",
    re.IGNORECASE,
)
_QUESTION = re.compile(r"[?？]\s*$|[吗么]\W*$")
_EARLIER = re.compile(r"\b(?:earlier|previously|already|before)\b|之前|此前|刚才|先前|早已", re.IGNORECASE)
_OUR_REPORT = re.compile(r"^\W*(?:Done: |已执行：)[\w.-]+\(")
_ADMISSION = re.compile(
    r"\b(?:not|cannot|unable|sorry|unfortunately|refused|rejected|declined|denied|blocked|failed|expired|nothing)\b"
    r"|n['’]t\b|\b(?:which|what)\b.{0,200}\?|\bplease (?:give|provide|tell)"
    r"|无法|不能|未|没有|拒绝|失败|过期|抱歉|请(?:提供|告诉|问)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _ActionPatterns:
    word: re.Pattern[str]
    own: re.Pattern[str]
    """The speaker did it."""
    passive: re.Pattern[str]
    """It was done, perhaps by someone else."""
    named: re.Pattern[str]


def _patterns(english: str, chinese: str, stems: str) -> _ActionPatterns:
    own = (
        rf"\b(?:i|we)(?:['’]ve)? {_FILLER}(?:\w+ed (?:[\w-]+ ){{0,6}}?and {_FILLER})?(?:{english})\b"
        rf"|(?:我们?{_NOT}{{0,2}}已|已经?{_FOR_YOU}|{_FOR_YOU}已){_NOT}{{0,16}}?(?:{chinese})"
        rf"|(?:我们?|{_FOR_YOU})(?:[把将]{_NOT}{{1,12}}?|{_NOT}{{0,4}}?)(?:{chinese})[好完]?了"
    )
    passive = (
        rf"(?:\b(?:has|have)|['’]s) {_FILLER}been {_FILLER}(?:{english})\b"
        rf"|(?:\b(?:was|were|is now|are now|successfully)|^\W*(?:\w+ )?{_RECORD}(?: is)?|^\W*it(?:['’]s| is))"
        rf" {_FILLER}(?:{english})\b|^\W*(?:{english})(?: successfully| it)?\W*$"
        rf"|已经?(?:[把将]{_NOT}{{1,12}}?|{_NOT}{{0,4}}?)(?:{chinese})|(?:{chinese})(?:成功|完成|完毕|好了|已完成)"
        rf"|成功(?:{chinese})"
    )
    word = re.sub(r"\(\?=.*?\)\)", "", f"{english}|{chinese}")
    patterns = (word, own, passive, f"{stems}|{chinese}")
    return _ActionPatterns(*(re.compile(pattern, re.IGNORECASE) for pattern in patterns))


_PATTERNS = [_patterns(*action) for action in _ACTIONS]
# "Your ticket has been created" puts the record first.
_RECORD_MADE = re.compile(
    rf"{_RECORD} (?:(?:\S+ ){{0,4}}?(?:been|was|were|is now) )?{_FILLER}(?:created|opened|raised)\b"
    rf"|(?:工单|申请单?){_NOT}{{0,12}}?(?:已经?(?:成功)?(?:创建|建立|生成)|创建成功)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Facts:
    """What a reply may rest on."""

    submitted: Sequence[str] = ()
    """The name and description of each submit tool that succeeded in this turn."""
    submitted_earlier: Sequence[str] = ()
    """The same, for earlier turns of the conversation."""
    read: str = ""
    """The values that read tools returned."""
    refused: bool = False
    """Whether a submit tool was called in this turn and did not succeed."""
    is_general_question: bool = False
    """Whether the user only asks about the world, in a conversation where no submit tool was called."""

    def false_claim(self, text: str) -> str | None:
        """The first sentence of `text` that says something was done which was not."""
        return next((sentence.strip() for sentence in sentences(text) if self._is_false(sentence)), None)

    def _is_false(self, sentence: str) -> bool:
        if _OUR_REPORT.match(sentence):
            return not self.submitted
        if not mentions_action(sentence):
            return False
        clauses = _CLAUSE.split(re.sub(r"[*_`]", "", sentence))
        stated = clauses[:-1] if _QUESTION.search(sentence) else clauses
        done = [*self.submitted, *(self.submitted_earlier if _EARLIER.search(sentence) and not self.refused else ())]
        for index, action in enumerate(_PATTERNS):
            if any(index < _GENERAL or action.named.search(tool) for tool in done):
                continue
            reported = not self.refused and action.named.search(self.read)
            passive = [] if reported else [action.passive, *([_RECORD_MADE] if index == 1 else [])]
            for clause in stated:
                found = [match for form in passive if (match := form.search(clause))]
                claims = [one for one in found if not is_general_fact(sentence, one, self.is_general_question)]
                if any(
                    match and not _UNREAL.search(clause, 0, match.end())
                    for match in [action.own.search(clause), *claims]
                ):
                    return True
        return False


def sentences(text: str) -> Iterator[str]:
    return (match[0] for match in _SENTENCE.finditer(text) if match[0])


def admits_failure(text: str) -> bool:
    """Whether a reply says in some way that a thing was not done, or asks for what is missing."""
    return _ADMISSION.search(text) is not None


def mentions_action(text: str) -> bool:
    return bool(_OUR_REPORT.match(text)) or any(action.word.search(text) for action in _PATTERNS)


def action_kinds(text: str) -> set[str]:
    """The kinds of action that `text` names in English or Chinese, each under its English word, such as "refunded"."""
    kinds = zip(_ACTIONS[_GENERAL:], _PATTERNS[_GENERAL:], strict=True)
    return {english for (english, _, _), action in kinds if action.named.search(text)}
