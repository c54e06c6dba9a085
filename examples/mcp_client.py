"""Tenon's tools through the official MCP client, which starts the server on stdio.

python examples/mcp_client.py [FLAGS OF THE SERVER...]
"""

import asyncio
import os
import sys

from mcp import Client, StdioServerParameters

arguments = ["-m", "workflows.serve", "mcp", *sys.argv[1:]]
server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))


async def main():
    async with Client(server) as client:
        result = await client.call_tool("extract", {"text": "Ada lives in London.", "schema": "city:verbatim"})
        print(result.content[0].text)


asyncio.run(main())
