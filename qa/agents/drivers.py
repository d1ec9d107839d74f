"""The real Pi and OpenCode, installed as a user would, each inside an enclosure."""

import abc
import http.client
import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agents.enclosure import Enclosure
from agents.model import Call, Model, steps
from agents.sample import KEY
from functional.support import CLI, PATIENCE_S
from rig import wait_for
from rig.support import ROOT

PROGRAMS = ROOT / "qa/node_modules/.bin"
OPENCODE_PORT = 4096  # of the enclosure's own loopback


def write_json(path: Path, content: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


class Agent(abc.ABC):
    name: str

    def __init__(self, enclosure: Enclosure, model: Model, home: Path, project: Path) -> None:
        self.enclosure, self.model, self.home, self.project = enclosure, model, home, project
        self.process: subprocess.Popen[bytes] | None = None
        self.variables = {
            **{name: os.environ[name] for name in ("E2B_API_URL", "E2B_API_KEY", "SSL_CERT_FILE")},
            "HOME": str(home),
            "PATH": f"{CLI.parent}:{ROOT}/build/tools/bin:/usr/bin:/bin",
            "MODEL_KEY": KEY,
            "PI_OFFLINE": "1",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
        }

    def command(self, *words: str | Path) -> list[str | Path]:
        return self.enclosure.command(PROGRAMS / self.name, *words)

    def launch(self, *words: str | Path, **options: Any) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            self.command(*words), cwd=self.project, env=self.variables, **options
        )

    def run(self, *words: str | Path) -> None:
        assert self.launch(*words, stdin=subprocess.DEVNULL).wait(PATIENCE_S) == 0

    def turn(self, prompt: str, *calls: Call) -> list[str]:
        """Has the model answer with these calls, and gives their results as it got them."""
        self.model.script = steps(*calls)
        self.prompt(prompt)
        return [request for request in self.model.requests if request.tools][-1].results

    @abc.abstractmethod
    def install(self) -> None: ...

    @abc.abstractmethod
    def start(self) -> None: ...

    @abc.abstractmethod
    def stop(self) -> None:
        """Quits in order, if it runs."""

    @abc.abstractmethod
    def prompt(self, text: str) -> None: ...

    @abc.abstractmethod
    def shell(self, command: str) -> str:
        """Types !command, and gives all that the user is told."""

    @abc.abstractmethod
    def sandbox(self, line: str) -> str:
        """Types /sandbox line, and gives the answer."""


class Pi(Agent):
    name = "pi"

    def install(self) -> None:
        provider = {
            "baseUrl": self.model.url,
            "api": "anthropic-messages",
            "apiKey": "$MODEL_KEY",
            "models": [{"id": "script"}],
        }
        folder = self.home / ".pi/agent"
        write_json(folder / "models.json", {"providers": {"qa": provider}})
        write_json(folder / "settings.json", {"defaultProvider": "qa", "defaultModel": "script"})
        self.run("install", ROOT / "clients/pi")

    def start(self) -> None:
        tools = ("--tools", "read,write,edit,bash,grep,find,ls")
        self.process = self.launch(
            "--mode", "rpc", *tools, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def stop(self) -> None:
        if self.process:
            self.process.communicate(timeout=PATIENCE_S)
            self.process = None

    def _records(self, until: str, **command: str) -> Iterator[dict[str, Any]]:
        assert self.process and self.process.stdin and self.process.stdout
        self.process.stdin.write(json.dumps(command).encode() + b"\n")
        self.process.stdin.flush()
        for record in map(json.loads, self.process.stdout):
            assert record["type"] != "extension_error", record
            yield record
            if record["type"] == until or record.get("success") is False:
                return
        raise AssertionError("Pi has ended")

    def prompt(self, text: str) -> None:
        *_, last = self._records("agent_settled", type="prompt", message=text)
        assert last["type"] == "agent_settled", last

    def shell(self, command: str) -> str:
        *_, response = self._records("response", type="bash", command=command)
        return str(response["data"]["output"] if response["success"] else response["error"])

    def sandbox(self, line: str) -> str:
        records = self._records("response", type="prompt", message=f"/sandbox {line}")
        return str([each["message"] for each in records if each.get("method") == "notify"][-1])


class OpenCode(Agent):
    name = "opencode"

    def install(self) -> None:
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.model.url}/v1", "apiKey": "{env:MODEL_KEY}"},
            "models": {"script": {}},
        }
        config = {"provider": {"qa": provider}, "model": "qa/script", "autoupdate": False}
        folder = self.home / ".config/opencode"
        write_json(folder / "opencode.json", config)
        # Unless it seems to be there, OpenCode waits for npm to give a package that we do not use.
        locked = {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}
        write_json(folder / "package-lock.json", {"packages": locked})
        (folder / "node_modules").mkdir()
        self.run("plugin", "--global", ROOT / "clients/opencode")

    def start(self) -> None:
        log = self.home / "serve.log"
        with log.open("w") as output:
            self.process = self.launch(
                "serve", f"--port={OPENCODE_PORT}", stdin=subprocess.DEVNULL, stdout=output
            )
        wait_for(lambda: "listening" in log.read_text(), "OpenCode to listen", PATIENCE_S)
        self._session = f"/session/{self._ask('POST', '/session')['id']}"

    def stop(self) -> None:
        if self.process:
            with self.process as process:
                self.process = None
                try:
                    self._ask("POST", "/global/dispose")
                finally:
                    process.kill()

    def _ask(self, method: str, path: str, **body: Any) -> Any:
        connection = http.client.HTTPConnection("127.0.0.1", OPENCODE_PORT)
        with self.enclosure.new_socket() as connection.sock:
            connection.sock.settimeout(PATIENCE_S)
            connection.sock.connect(("127.0.0.1", OPENCODE_PORT))
            content = json.dumps(body) if method == "POST" else None
            connection.request(method, path, content, {"Content-Type": "application/json"})
            return json.load(connection.getresponse())

    def prompt(self, text: str) -> None:
        reply = self._ask(
            "POST", f"{self._session}/message", parts=[{"type": "text", "text": text}]
        )
        assert "error" not in reply["info"], reply

    def shell(self, command: str) -> str:
        reply = self._ask("POST", f"{self._session}/shell", agent="build", command=command)
        return str(reply["parts"][0]["state"]["output"] if "parts" in reply else reply)

    def sandbox(self, line: str) -> str:
        self.model.script = steps()
        reply = self._ask("POST", f"{self._session}/command", command="sandbox", arguments=line)
        asked = self._ask("GET", f"{self._session}/message/{reply['info']['parentID']}")
        return str(asked["parts"][0]["text"]).partition("\n")[2]
