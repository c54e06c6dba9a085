"""Taking the addresses of servers out of an error that a customer may read."""

import re

_PORT = r"(?::\d{1,5})"
_LABEL = r"[a-z0-9][a-z0-9_-]{0,62}"
_ADDRESS = re.compile(
    r"\b[a-z][a-z0-9+.-]{0,30}://[^\s\"'<>()，。；）]*[^\s\"'<>()，。；）.,;:]"
    rf"|\b\d{{1,3}}(?:\.\d{{1,3}}){{3}}\b{_PORT}?"
    rf"|\[[0-9a-f]{{0,4}}(?::[0-9a-f]{{0,4}}){{2,7}}\]{_PORT}?"
    rf"|(?<![\w.@-])(?:{_LABEL}\.){{1,8}}(?:internal|local|lan|corp|svc|com|net|org|io|cn)\b{_PORT}?"
    rf"|(?<![\w.-])(?=[a-z])(?:{_LABEL}\.){{0,8}}{_LABEL}:\d{{2,5}}(?![\w-])"
    r"|(?<=host=['\"])[^'\"]{1,255}|(?<=host ['\"])[^'\"]{1,255}|(?<=server at \")[^\"]{1,255}",
    re.IGNORECASE | re.ASCII,
)


def hide_addresses(text: str) -> str:
    """`text` with "[address]" for each URL, IP address, and host name that can be told from other words."""
    return _ADDRESS.sub("[address]", text)
