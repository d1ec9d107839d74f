"""The official MCP SDK's client, which is JavaScript, for tests in Python."""

import contextlib
import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from functional.support import CLI, PATIENCE_S
from rig import Rig
from rig.support import find_tool


def text_of(result: dict[str, Any]) -> str:
    return "\n".join(item["text"] for item in result["content"] if item["type"] == "text")


class Client:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process
        self.called: set[str] = set()

    def ask(self, method: str, parameters: Any, timeout_s: float = PATIENCE_S) -> Any:
        """If the SDK throws, the result has "thrown"."""
        print(json.dumps([method, parameters, timeout_s * 1000]), file=self._process.stdin)
        assert self._process.stdout
        return json.loads(self._process.stdout.readline())

    def call(self, tool: str, *, fails: bool = False, **arguments: Any) -> Any:
        result = self.ask("callTool", {"name": tool, "arguments": arguments})
        assert result.get("isError") is fails, result
        self.called.add(tool)
        return result

    def text(self, tool: str, **arguments: Any) -> str:
        return text_of(self.call(tool, **arguments))

    def data(self, tool: str, **arguments: Any) -> Any:
        result = self.call(tool, **arguments)
        assert json.loads(text_of(result)) == result["structuredContent"]
        return result["structuredContent"]


@contextlib.contextmanager
def connected(rig: Rig, generation: str, transport: str, **variables: str) -> Iterator[Client]:
    """The SDK's v1 begins with a handshake; its v2 speaks the revision that has none."""
    target = f"{rig.url}/mcp" if transport == "http" else CLI
    with subprocess.Popen(
        [
            find_tool("node"),
            Path(__file__).with_name("mcp_client.mjs"),
            generation,
            transport,
            target,
        ],
        env=os.environ | variables,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        bufsize=1,
    ) as process:
        yield Client(process)
