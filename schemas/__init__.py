"""Ready-made schemas, and `Verbatim` for your own."""

if __name__ != "workflows.schemas":
    raise ImportError("import workflows.schemas, not schemas")

from .locations import ExtractedLocations, RegionInfo
from .minutes import ActionItem, MeetingMinutes
from .ticket import TicketInfo
from .verbatim import Verbatim

__all__ = ["ActionItem", "ExtractedLocations", "MeetingMinutes", "RegionInfo", "TicketInfo", "Verbatim"]
