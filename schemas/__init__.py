"""Ready-made schemas, and `Verbatim`, `Quoted`, `Units` and `Equals` for your own."""

if __name__ != "workflows.schemas":
    raise ImportError("import workflows.schemas, not schemas")

from .contract import Contract
from .invoice import Invoice, LineItem
from .locations import ExtractedLocations, RegionInfo
from .minutes import ActionItem, MeetingMinutes
from .quoted import Equals, Quoted, Units, Verbatim
from .ticket import TicketInfo

__all__ = [
    "ActionItem",
    "Contract",
    "Equals",
    "ExtractedLocations",
    "Invoice",
    "LineItem",
    "MeetingMinutes",
    "Quoted",
    "RegionInfo",
    "TicketInfo",
    "Units",
    "Verbatim",
]
