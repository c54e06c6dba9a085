"""What can be asked."""

from workflows.core.errors import InputError

MAX_QUESTION_CHARACTERS = 2000


def checked_question(question: object) -> str:
    if not isinstance(question, str):
        raise InputError(f"The question must be text, not a {type(question).__name__}.")
    if not question.strip():
        raise InputError("The question is empty.")
    if len(question) > MAX_QUESTION_CHARACTERS:
        raise InputError(f"The question has {len(question):,} characters; the limit is {MAX_QUESTION_CHARACTERS:,}.")
    return question.strip().encode(errors="replace").decode()
