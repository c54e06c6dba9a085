"""The workflow of the scripted server with the setting `workflow`."""

from workflows import Context, Workflow, step
from workflows.events import HumanResponseEvent, InputRequiredEvent, StartEvent, StopEvent
from workflows.extract import aextract


class Stay(HumanResponseEvent):
    city: str
    nights: int


class Trip(Workflow):
    def __init__(self, note):
        super().__init__()
        self.note = note

    @step
    async def plan(self, ctx: Context, ev: StartEvent) -> StopEvent:
        city = (await aextract(ev.text, "city:verbatim")).value["city"]
        stay = Stay(city=city, nights=1)
        if city != "Oslo":
            stay = await ctx.wait_for_event(Stay, InputRequiredEvent(prefix=f"How long in {city}?", city=city))
        self.note(f"planned {stay.city}")
        return StopEvent(result={"city": stay.city, "nights": stay.nights, "is_file": "document" in ev})
