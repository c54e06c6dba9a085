from pydantic import BaseModel, Field

from .quoted import Verbatim


class RegionInfo(BaseModel):
    province: Verbatim | None = Field(description="省份 (province)")
    city: Verbatim | None = Field(description="城市 (city)")


class ExtractedLocations(BaseModel):
    """文本中提到的所有地区 (every region that the text names)"""

    regions: list[RegionInfo]
