"""A workflow's graph, or a run on it, as one HTML page that needs no network."""
