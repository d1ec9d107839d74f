"""A model server that follows a script, in OpenAI's chat completions or Anthropic's messages."""

import json
import socket
import ssl
import threading
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self


@dataclass
class Call:
    name: str
    arguments: dict[str, Any]


def text_of(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(block["text"] for block in content if block["type"] == "text")
    return content or ""


@dataclass
class Request:
    path: str
    headers: dict[str, str]  # names in lower case
    body: dict[str, Any]
    reply_id: str = field(default_factory=lambda: f"msg_{uuid.uuid4().hex}")

    def _said(self) -> Iterator[tuple[str, str]]:
        """Each message's role and text. In either protocol, a tool's result has the role "tool"."""
        yield "system", text_of(self.body.get("system"))
        for message in self.body["messages"]:
            content = message.get("content")
            blocks = content if isinstance(content, list) else []
            results = [block for block in blocks if block["type"] == "tool_result"]
            yield from (("tool", text_of(result["content"])) for result in results)
            if not results:
                yield message["role"], text_of(content)

    @property
    def system(self) -> str:
        return "\n".join(text for role, text in self._said() if role in ("system", "developer"))

    @property
    def tools(self) -> list[str]:
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", [])]

    @property
    def prompt(self) -> str:
        """What the user said last."""
        return [text for role, text in self._said() if role == "user"][-1]

    @property
    def results(self) -> list[str]:
        """What tools have given since the prompt."""
        said = list(self._said())
        start = max(at for at, (role, _) in enumerate(said) if role == "user")
        return [text for role, text in said[start:] if role == "tool"]


Reply = str | list[Call]
Script = Callable[[Request], Reply]


def steps(*replies: Call | str) -> Script:
    """Plays these in order after each prompt, but not to a request that offers no tools."""

    def script(request: Request) -> Reply:
        done = len(request.results)
        reply = replies[done] if request.tools and done < len(replies) else "Done."
        return reply if isinstance(reply, str) else [reply]

    return script


def new_id() -> str:
    return f"call_{uuid.uuid4().hex[:16]}"


def completion(request: Request, reply: Reply) -> Any:
    message: dict[str, Any] = {"role": "assistant", "content": reply}
    if not isinstance(reply, str):
        message["content"] = None
        message["tool_calls"] = [
            {
                "index": index,
                "id": new_id(),
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
            }
            for index, call in enumerate(reply)
        ]
    streams = request.body.get("stream")
    choice = {
        "index": 0,
        "delta" if streams else "message": message,
        "finish_reason": "stop" if isinstance(reply, str) else "tool_calls",
    }
    return {
        "id": new_id(),
        "object": "chat.completion.chunk" if streams else "chat.completion",
        "created": 0,
        "model": request.body["model"],
        "choices": [choice],
        "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
    }


def message_events(request: Request, reply: Reply) -> Iterator[dict[str, Any]]:
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": request.reply_id, "type": "message", "role": "assistant", "content": []}
    yield {
        "type": "message_start",
        "message": {**message, "model": request.body["model"], "usage": usage},
    }
    for index, item in enumerate([reply] if isinstance(reply, str) else reply):
        if isinstance(item, Call):
            block = {"type": "tool_use", "id": new_id(), "name": item.name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(item.arguments)}
        else:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": item}
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    reason = "end_turn" if isinstance(reply, str) else "tool_use"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def render(request: Request, reply: Reply) -> tuple[str, str]:
    """Gives the content's type, and the content."""
    if request.path.partition("?")[0].endswith("/messages"):
        events = message_events(request, reply)
        return "text/event-stream", "".join(
            f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events
        )
    whole = json.dumps(completion(request, reply))
    if request.body.get("stream"):
        return "text/event-stream", f"data: {whole}\n\ndata: [DONE]\n\n"
    return "application/json", whole


class Model:
    """Listens on loopback, unless it is given a bound socket. `script` may be replaced."""

    def __init__(
        self,
        script: Script,
        bound: socket.socket | None = None,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self.script = script
        self.requests: list[Request] = []
        model = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self) -> None:
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                headers = {name.lower(): value for name, value in self.headers.items()}
                request = Request(self.path, headers, model.with_thread(body))
                model.requests.append(request)
                kind, content = render(request, model.script(request))
                self.send_response(200)
                self.send_header("Content-Type", kind)
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content.encode())

            def log_message(self, *_: Any, **__: Any) -> None:
                pass

        listener = bound or socket.create_server(("127.0.0.1", 0))
        listener.listen()
        self.port = int(listener.getsockname()[1])
        self.url = f"http://127.0.0.1:{self.port}"
        self._server = ThreadingHTTPServer(("", 0), Handler, bind_and_activate=False)
        self._server.socket.close()
        self._server.socket = tls.wrap_socket(listener, server_side=True) if tls else listener

    def with_thread(self, body: dict[str, Any]) -> dict[str, Any]:
        """To Anthropic's own host, Pi sends only what is new since an earlier reply."""
        if not (wanted := body.get("thread", {}).get("previous_message_id")):
            return body
        (earlier,) = (each.body for each in self.requests if each.reply_id == wanted)
        messages = [*earlier["messages"], {"role": "assistant"}, *body["messages"]]
        return {**earlier, **body, "messages": messages}

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()
