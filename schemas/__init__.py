"""Ready-made schemas, and `Verbatim` for your own."""

if __name__ != "workflows.schemas":
    raise ImportError("import workflows.schemas, not schemas")

from .locations import ExtractedLocations, RegionInfo
from .ticket import TicketInfo
from .verbatim import Verbatim

__all__ = ["ExtractedLocations", "RegionInfo", "TicketInfo", "Verbatim"]
