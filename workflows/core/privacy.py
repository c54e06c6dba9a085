"""Turning off what Tenon's dependencies would send or fetch by themselves. A setting that the user has made stays."""

import logging
import os
import sys

_HUB_KERNELS = ("kernels-community/quantization-bitsandbytes", "kernels-community/bitsandbytes-mps")


def disable_reporting() -> None:
    """The libraries read these variables as they load, and child processes inherit them."""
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
