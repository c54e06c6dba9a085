"""Ready-made schemas, and `Verbatim`, `Quoted` and `Units` for your own."""

if __name__ != "workflows.schemas":
    raise ImportError("import workflows.schemas, not schemas")

from .locations import ExtractedLocations, RegionInfo
from .minutes import ActionItem, MeetingMinutes
from .quoted import Quoted, Units, Verbatim
from .ticket import TicketInfo

__all__ = [
    "ActionItem",
    "ExtractedLocations",
    "MeetingMinutes",
    "Quoted",
    "RegionInfo",
    "TicketInfo",
    "Units",
    "Verbatim",
]
