"""Extracting from many inputs."""
