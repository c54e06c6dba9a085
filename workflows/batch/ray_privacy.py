"""Keeping a Ray that this process starts from asking the clouds' metadata addresses where it runs.

`ray.init` turns usage reports off, but its dashboard process still gathers them. It asks those addresses unless
~/ray_bootstrap_config.yaml exists, and Ray has no setting for that. So that one process gets a home with such a file.
"""

import functools
import site
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from workflows.core.settings import home

_CLUSTER_FILE = "ray_bootstrap_config.yaml"


def disable_cloud_detection() -> None:
    if find_spec("ray") is None:
        return
    from ray._private import services

    start = services.start_ray_process

    @functools.wraps(start)
    def start_process(command: list[str], process_type: str, *arguments: Any, **options: Any) -> Any:
        if process_type == "dashboard" and not Path("~", _CLUSTER_FILE).expanduser().exists():
            options["env_updates"] = _environment() | (options.get("env_updates") or {})
        return start(command, process_type, *arguments, **options)

    vars(services)["start_ray_process"] = start_process


def _environment() -> dict[str, str]:
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = home().resolve() / "ray"
    folder.mkdir(exist_ok=True)
    (folder / _CLUSTER_FILE).write_text("{}\n")
    # Packages that were installed with `pip install --user` are found through the home too.
    return {"HOME": str(folder), "USERPROFILE": str(folder), "PYTHONUSERBASE": site.getuserbase()}
