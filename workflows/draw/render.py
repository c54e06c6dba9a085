"""Moved to render/environment.py."""

from workflows.render.environment import asset_hash

__all__ = ["asset_hash"]
