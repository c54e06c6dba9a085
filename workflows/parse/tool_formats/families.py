"""The formats that Tenon knows. A model with any other is told about its tools in the prompt, in Hermes' form."""

import re

from workflows.parse.tool_formats.tool_format import ToolFormat

# Hermes, Qwen2.5, Qwen3 and Granite 4.
HERMES = ToolFormat(
    name="hermes",
    signature=r'<tool_call>\s*\{"name"',
    layout="blocks",
    openings=("<tool_call>",),
    closing="</tool_call>",
    result_tags=("<tool_response>", "</tool_response>"),
)
GRANITE3 = ToolFormat(
    name="granite3",
    signature=r"<\|tool_call\|> followed by a JSON list",
    layout="list",
    openings=("<|tool_call|>", "<tool_call>"),
    result_tags=("<|start_of_role|>", "<|end_of_text|>"),
    template_writes_calls=False,
    system_prompt="tools_granite3",
)
LLAMA3 = ToolFormat(
    name="llama3",
    signature=r'assistant<\|end_header_id\|>\s*\{"name": "\w+", "parameters"',
    layout="single",
    openings=("<|python_tag|>",),
    arguments_key="parameters",
    result_tags=("<|start_header_id|>", "<|eot_id|>"),
)
MISTRAL = ToolFormat(
    name="mistral",
    signature=r"\[TOOL_CALLS\] ?\[",
    layout="list",
    openings=("[TOOL_CALLS]",),
    result_tags=("[TOOL_RESULTS]", "[/TOOL_RESULTS]"),
)

TOOL_FORMATS = {one.name: one for one in (HERMES, GRANITE3, LLAMA3, MISTRAL)}

# A server turns the spelling of any special token, such as <|im_end|>, into that token.
_CLOSES_A_RESULT = re.compile(
    "|".join(
        [r"<(?=[|｜][\w▁]+[|｜]>)"]
        + [
            rf"{re.escape(closing[0])}(?=\s*{re.escape(closing[1])}\s*{re.escape(closing[2:-1])})"
            for _, closing in (one.result_tags for one in TOOL_FORMATS.values())
        ]
    ),
    re.IGNORECASE,
)


def escape_result(text: str) -> str:
    """A tool's result that cannot close its own block and go on as the user, whichever format the model has."""
    return _CLOSES_A_RESULT.sub(r"\g<0>\\", text)
