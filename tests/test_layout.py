"""scripts/layout.py, on small made-up packages. CI runs it on the real one."""

import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[1] / "scripts/layout.py"
LAYERS = """
[tool.importlinter]
root_package = "workflows"
[[tool.importlinter.contracts]]
name = "Layers"
type = "layers"
layers = ["workflows.high", "workflows.low"]
"""
SOUND = {
    "pyproject.toml": LAYERS,
    "schemas/__init__.py": "",
    "workflows/low/__init__.py": "",
    "workflows/low/span.py": "import logging\nlogging.getLogger('workflows.high')\nclass Span: ...",
    "workflows/high/__init__.py": "lazy_names(__name__, {'run': '.api'})",
    "workflows/high/api.py": "import workflows.low.span",
}


def check(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return subprocess.run([sys.executable, SCRIPT, root], capture_output=True, text=True)


def test_a_sound_layout_passes(tmp_path):
    done = check(tmp_path, SOUND)
    assert (done.returncode, done.stdout) == (0, "The layout is in order.\n")


def test_each_fault_is_named(tmp_path):
    faults = {
        "workflows/low/hidden.py": "import_module('workflows.high.api')",
        "workflows/low/a.py": "import workflows.low.b",
        "workflows/low/b.py": "def late():\n    import workflows.low.a",
        "workflows/high/api.py": "from workflows.high import other",
        "schemas/__init__.py": "class Span: ...",
        **{f"workflows/high/m{number}.py": "" for number in range(17)},
    }
    done = check(tmp_path, SOUND | faults)
    assert done.returncode == 1
    assert "workflows.low is not allowed to import workflows.high" in done.stdout
    assert "workflows.low.a -> workflows.low.b -> workflows.low.a" in done.stdout
    assert "workflows.high -> workflows.high.api -> workflows.high" in done.stdout
    assert "named Span: in workflows.low.span and workflows.schemas" in done.stdout
    assert "workflows.high holds 18 modules" in done.stdout
