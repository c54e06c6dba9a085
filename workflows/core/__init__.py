"""What every package shares: errors, spans, plain records, prompts, settings and the sync bridge."""

from workflows.core.privacy import disable_reporting

disable_reporting()  # Every package imports this one first.
