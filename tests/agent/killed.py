"""Resumes a turn, and dies by SIGKILL just after its effect: python -m tests.agent.killed LEDGER TURN"""

import asyncio
import os
import signal
import sys
from pathlib import Path

from workflows.agent import GuardedAgent, tool


def agent(ledger, *replies):
    @tool(risk="submit", timeout=1)
    def pay() -> None:
        with Path(ledger).open("a") as file:
            file.write("paid\n")
        if __name__ == "__main__":
            os.kill(os.getpid(), signal.SIGKILL)

    if not replies:
        return GuardedAgent([pay], llm="never-loaded")
    from workflows.llm import ScriptedLLM

    return GuardedAgent([pay], llm=ScriptedLLM(replies))


async def main():
    await agent(sys.argv[1]).resume(sys.argv[2], user="ana")


if __name__ == "__main__":
    asyncio.run(main())
