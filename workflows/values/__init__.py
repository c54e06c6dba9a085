"""Numbers, amounts and dates as people write them, in English and Chinese. No model, no I/O.

A reader returns every reading of the words, likeliest first. None means refused, and two or more mean ambiguous.
"""

from workflows.values.conventions import Conventions
from workflows.values.dates import find_dates, read_date
from workflows.values.mention import Mention, NumberMention
from workflows.values.numbers import find_numbers, read_number

__all__ = ["Conventions", "Mention", "NumberMention", "find_dates", "find_numbers", "read_date", "read_number"]
