"""The cards that NVIDIA's driver reports, and the build of torch that can use them.

scripts/environment.sh runs this file before anything is installed, so it imports only the standard library.
"""

import re
import subprocess
from dataclasses import dataclass

_QUERY = ["nvidia-smi", "--format=csv,noheader"]


@dataclass(frozen=True)
class NvidiaCard:
    name: str
    driver: str
    capability: float | None


def nvidia_cards() -> list[NvidiaCard]:
    """Empty without a working driver."""
    for fields in ("name,driver_version,compute_cap", "name,driver_version"):  # Old drivers lack the last field.
        try:
            output = subprocess.run([*_QUERY, f"--query-gpu={fields}"], capture_output=True, timeout=30).stdout
        except (OSError, subprocess.TimeoutExpired):
            break
        if rows := re.findall(r"^(.+?), (\d+\.[\d.]+)(?:, (\d+\.\d+))?", output.decode(errors="replace"), re.MULTILINE):
            return [NvidiaCard(name, driver, float(level) if level else None) for name, driver, level in rows]
    return []


def torch_build(cards: list[NvidiaCard]) -> str | None:
    """The build that can use the newest card, or None where the driver is too old for every build that could."""
    if not cards:
        return None
    driver, capability = int(cards[0].driver.partition(".")[0]), max(card.capability or 0 for card in cards)
    if driver >= 580 and capability >= 7.5:
        return "cu130"
    return "cu126" if driver >= 525 and 5 <= capability < 10 else None


if __name__ == "__main__":
    print(torch_build(nvidia_cards()) or "")
