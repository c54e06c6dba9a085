import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.model


def test_the_mode_with_no_download_pins_both_sides_to_the_same_answers():
    flags = "--shape tiny --texts 3 --work batch --only tenon generate-64"
    command = [sys.executable, "-m", "speed", *flags.split()]
    folder = Path(__file__).resolve().parents[1] / "scripts/benchmarks"
    output = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    assert "| tenon | batch | 3 | 3 | 1 |" in output
    assert "| generate-64 | batch | 3 | 3 | 1 |" in output
