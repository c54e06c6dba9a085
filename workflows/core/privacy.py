"""Privacy: files for their owner alone, messages without servers' addresses, and dependencies that report nothing."""

import logging
import os
import re
import stat
import sys
from contextlib import suppress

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
_HUB_KERNELS = ("kernels-community/quantization-bitsandbytes", "kernels-community/bitsandbytes-mps")


def private_opener(path: str | os.PathLike[str], flags: int) -> int:
    """An `opener` for `open`. Only its owner can read the file, even if others could read what it held before."""
    descriptor = os.open(path, flags, 0o600)
    mode = os.fstat(descriptor).st_mode
    if stat.S_ISREG(mode) and mode & 0o077 and os.name == "posix":
        with suppress(OSError):  # Some file systems have no permissions, such as those of memory sticks.
            os.fchmod(descriptor, mode & 0o700)
    return descriptor


def hide_addresses(text: str) -> str:
    """`text` with "[address]" for each URL, IP address, and host name that can be told from other words."""
    return _ADDRESS.sub("[address]", text)


def disable_reporting() -> None:
    """Set the variables that the libraries read as they load. One that the user has set stays as it is."""
    _disable_onnx_runtime_telemetry()
    _disable_hub_telemetry()
    _disable_kernel_downloads()


def _disable_onnx_runtime_telemetry() -> None:
    if "ORT_DISABLE_TELEMETRY" in os.environ:
        return
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    if loaded := sys.modules.get("onnxruntime"):
        loaded.disable_telemetry_events()


def _disable_hub_telemetry() -> None:
    """This covers the details in the client's User-Agent, and the reports of its downloader, hf_xet."""
    if "HF_HUB_DISABLE_TELEMETRY" in os.environ:
        return
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    if loaded := sys.modules.get("huggingface_hub.constants"):
        vars(loaded)["HF_HUB_DISABLE_TELEMETRY"] = True


def _disable_kernel_downloads() -> None:
    """peft imports bitsandbytes, which on some CPUs asks the hub for optional code. It does without if that fails."""
    if "LOCAL_KERNELS" not in os.environ:
        os.environ["LOCAL_KERNELS"] = ":".join(f"{name}={os.devnull}" for name in _HUB_KERNELS)
    logging.getLogger("bitsandbytes.backends.cpu.ops").addFilter(lambda line: "kernels-community" not in str(line.msg))
