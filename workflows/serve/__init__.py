"""The HTTP API, its event streams, the web page and the metrics. What is public is the routes and the command."""
