"""A data-analysis agent: a model answers a question about a CSV file by running code in a sandbox.

    MODEL_URL=https://llm.example.com/v1 MODEL=NAME MODEL_KEY=KEY \\
        python analyst.py sales.csv "Which region sold most? Plot it."

The model may be any that speaks OpenAI's chat completions. Its key stays on this machine, and the
sandbox has no network. Charts are saved in the current directory.
"""

import argparse
import base64
import json
import os
import sys
import urllib.request
from pathlib import Path
from typing import Any

from e2b import TimeoutException
from e2b_code_interpreter import Sandbox  # type: ignore[import-untyped]

STEPS_MAX = 20
OUTPUT_MAX = 8000
CELL_TIMEOUT_S = 300
DATA = "/home/user/data.csv"
INSTRUCTIONS = f"Answer the question about {DATA}. Use run_python: pandas and matplotlib are there."
TOOL = {
    "type": "function",
    "function": {
        "name": "run_python",
        "description": "Runs a notebook cell. Variables last from call to call.",
        "parameters": {
            "type": "object",
            "properties": {"code": {"type": "string"}},
            "required": ["code"],
        },
    },
}


def ask_model(messages: list[Any]) -> Any:
    body = {"model": os.environ["MODEL"], "messages": messages, "tools": [TOOL]}
    request = urllib.request.Request(
        f"{os.environ['MODEL_URL'].rstrip('/')}/chat/completions",
        json.dumps(body).encode(),
        {"Content-Type": "application/json", "Authorization": f"Bearer {os.environ['MODEL_KEY']}"},
    )
    with urllib.request.urlopen(request, timeout=600) as reply:
        return json.load(reply)["choices"][0]["message"]


def save_chart(png: str) -> str:
    number = 1
    while (path := Path(f"chart-{number}.png")).exists():
        number += 1
    path.write_bytes(base64.b64decode(png))
    return f"[A chart is saved for the user as {path}]"


def run_tool(sandbox: Sandbox, arguments: str) -> str:
    """A failure is a result like any other, so that the model can try again."""
    try:
        cell = sandbox.run_code(json.loads(arguments)["code"], timeout=CELL_TIMEOUT_S)
    except (ValueError, KeyError, TypeError, TimeoutException) as error:
        return f"The call failed: {error!r}"
    parts = [*cell.logs.stdout, *cell.logs.stderr]
    parts += [save_chart(each.png) if each.png else each.text or "" for each in cell.results]
    if cell.error:
        parts.append(f"{cell.error.name}: {cell.error.value}")
    text = "\n".join(parts) or "[No output]"
    return text if len(text) <= OUTPUT_MAX else f"{text[:OUTPUT_MAX]}\n[Cut: print less]"


def answer(sandbox: Sandbox, question: str) -> str:
    messages = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": question}]
    for _ in range(STEPS_MAX):
        messages.append(message := ask_model(messages))
        if not message.get("tool_calls"):
            return str(message["content"])
        for call in message["tool_calls"]:
            result = run_tool(sandbox, call["function"]["arguments"])
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    sys.exit(f"The model has no answer after {STEPS_MAX} steps.")


def main() -> None:
    parser = argparse.ArgumentParser(description="Answers a question about a CSV file.")
    parser.add_argument("file", type=argparse.FileType("rb"))
    parser.add_argument("question")
    given = parser.parse_args()
    if missing := [name for name in ("MODEL_URL", "MODEL", "MODEL_KEY") if name not in os.environ]:
        parser.error(f"set {', '.join(missing)}")
    with Sandbox.create(timeout=1800, allow_internet_access=False) as sandbox:
        sandbox.files.write(DATA, given.file.read())
        print(answer(sandbox, given.question))


if __name__ == "__main__":
    main()
