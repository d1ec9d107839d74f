"""Turns Jupyter's output messages into the lines of an /execute reply."""

import re

from . import wire
from .wire import Json, Message

FORMATS = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "text/latex": "latex",
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpeg",
    "application/pdf": "pdf",
    "application/json": "json",
    "application/javascript": "javascript",
    wire.TABLE_TYPE: "data",
    wire.CHART_TYPE: "chart",
}
BASE64_FORMATS = ("png", "jpeg", "pdf")
COLOUR = re.compile(r"\x1b\[[0-9;]*m")
QUOTED = re.compile(r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\"""")


def output(stream: str, text: str) -> Json:
    return {"type": stream, "text": text, "timestamp": wire.now()}


def error(name: str, value: str, traceback: str = "") -> Json:
    return {"type": "error", "name": name, "value": value, "traceback": traceback}


def result(bundle: Json, is_main: bool) -> Json:
    event: Json = {"type": "result", "is_main_result": is_main}
    for mime_type, value in bundle.items():
        name = FORMATS.get(mime_type)
        if name is None:
            event.setdefault("extra", {})[mime_type] = value
        elif name in BASE64_FORMATS and isinstance(value, str):
            event[name] = value.replace("\n", "")
        elif name == "text" and isinstance(value, str) and QUOTED.fullmatch(value):
            event[name] = value[1:-1]  # as E2B gives a string
        else:
            event[name] = value
    return event


def translate(message: Message) -> Json | None:
    content = message.content
    match message.kind:
        case "stream":
            stream = "stderr" if content.get("name") == "stderr" else "stdout"
            return output(stream, str(content.get("text", "")))
        case "execute_result" | "display_data" | "update_display_data":
            return result(content.get("data") or {}, message.kind == "execute_result")
        case "error":
            lines = (str(line).removesuffix("\n") for line in content.get("traceback") or ())
            traceback = COLOUR.sub("", "\n".join(lines))
            return error(str(content.get("ename", "")), str(content.get("evalue", "")), traceback)
        case "execute_input":
            count = content.get("execution_count")
            return {"type": "number_of_executions", "execution_count": count}
    return None
