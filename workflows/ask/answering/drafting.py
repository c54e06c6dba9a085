"""The model's own words for an answer, and the checks that hold them to the quotes."""

import re

from pydantic import BaseModel

from workflows.ask.answering.quoting import correction
from workflows.ask.events import AnswerDraftedEvent, AnswerRejectedEvent
from workflows.ask.index.clause import reference_of
from workflows.ask.ingest.numerals import figures
from workflows.ask.search.terms import terms
from workflows.ask.state import AskState
from workflows.core.errors import ReplyError, TooLongError
from workflows.core.pointer import to_json
from workflows.core.prompts import Prompts, language_of
from workflows.llm.backend import Backend, Message, ModelInfo, Request, complete
from workflows.parse.reply import parse_reply
from workflows.shape.kinds import shape_of

_GROUNDED = 0.5
_FACT_CHARACTERS = 2000
_YES_OR_NO = re.compile(r"(?:yes|no)\b|[是不可能否][^？?]*$", re.I)


class DraftReply(BaseModel, extra="forbid", title="Wording"):  # Recorded requests hold this title.
    text: str


async def draft(
    state: AskState, backend: Backend, prompts: Prompts, rejected: AnswerRejectedEvent | None
) -> AnswerDraftedEvent:
    if state.quotes_only or not state.quotes:
        return AnswerDraftedEvent()
    try:
        reply = await complete(backend, _request(state, await backend.info(), prompts, rejected))
    except TooLongError as error:
        state.note("answer", "decided", "no wording", error=str(error))
        return AnswerDraftedEvent()
    state.add_usage("answer", reply)
    return AnswerDraftedEvent(
        reply=reply.text, cut=reply.finish != "stop", attempt=rejected.attempt + 1 if rejected else 1
    )


def _request(state: AskState, info: ModelInfo, prompts: Prompts, rejected: AnswerRejectedEvent | None) -> Request:
    language = state.language
    material = prompts.render(
        "ask_material",
        language,
        question=state.question,
        quotes=state.quotes,
        facts=to_json(state.facts)[:_FACT_CHARACTERS] if state.facts else "",
        findings=state.findings,
        unchecked=state.unchecked,
    )
    messages = [
        Message(role="system", content=prompts.render("ask_answer", language)),
        Message(role="user", content=material),
    ]
    messages += correction(rejected.reply, rejected.error, state, prompts) if rejected else []
    tokens = min(info.count(("字" if language == "zh" else "word ") * 150) + 20, info.max_tokens)
    return Request(messages, shape_of(DraftReply), sampling=info.sampling.model_copy(update={"max_tokens": tokens}))


def checked_wording(reply: str, cut: bool, state: AskState) -> str:
    """Raises ReplyError. These checks catch invented figures and drift; they cannot prove that the words are right."""
    if cut:
        raise ReplyError("The answer is too long or repeats itself; write one or two sentences")
    text = parse_reply(reply, DraftReply).value.text.strip()
    cited = (
        f"{quote.title} {reference_of(quote)} {quote.version} {quote.effective} {quote.text}" for quote in state.quotes
    )
    given = "\n".join([*cited, to_json(state.facts), *state.findings])
    used = set(terms(text))
    names = " ".join([state.question, *(f"{quote.title} {reference_of(quote)}" for quote in state.quotes)])
    if used <= set(terms(names)) and not _YES_OR_NO.match(text):
        raise ReplyError("The answer only repeats the question or names a clause; say what the clause says")
    if language_of(text) != state.language:
        raise ReplyError("The answer is not in the language of the question")
    if invented := figures(text) - figures(f"{given}\n{state.question}", loosely=True):
        raise ReplyError(f"The answer has the number {min(invented)}, which is not in the quotes or the facts")
    same_language = any(language_of(quote.text) == state.language for quote in state.quotes)
    known = set(terms(f"{given}\n{state.question}\nyes no not 不能 不可"))
    if same_language and len(used & known) < _GROUNDED * len(used):
        raise ReplyError("Most of the answer is not in the quotes; keep to their words")
    return text
