"""What every package shares: errors, spans, plain records, prompts, settings and the sync bridge."""
