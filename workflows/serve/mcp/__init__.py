"""Extraction and policy answers as the tools of an MCP server, over HTTP and on stdio."""
