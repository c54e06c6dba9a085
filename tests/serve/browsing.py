"""Driving the web page as a person does."""

from playwright.sync_api import expect

MARKUP = "<img src=x id=injected onerror=alert(1)>"
LONG = 110101199003071237  # JavaScript would round it.
expect.set_options(timeout=30_000)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def click(page, name):
    button(page, name).click()


def type_into(field, text):
    """With real key presses, over what the field holds."""
    field.click()
    field.press("ControlOrMeta+a")
    field.press_sequentially(text)


def aim_at(target):
    """The middle of a button, once it takes clicks."""
    target.click(trial=True)
    box = target.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def poll(page):
    """Makes the page ask the server now, and not within three seconds."""
    page.evaluate("dispatchEvent(new Event('settled'))")


def queue(server, role, value, text, schema=None, **record):
    """An item that only `role` sees, so that other tests' items stay out of the list."""
    payload = {"text": text, "value": value, **record}
    return server.store.review.add("needs_review", payload, roles=[role], options={"schema": schema or {}})
