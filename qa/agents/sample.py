"""A project with a failing test, and the tool calls that fix it."""

from pathlib import Path

from agents.model import Call

KEY = "sk-the-users-own-5f3a9c"
DOTENV_SECRET = "only-in-dotenv-81b2"
BROKEN = "def add(a, b):\n    return a - b\n"
FIXED = BROKEN.replace("a - b", "a + b")
TEST = "from calc import add\n\nassert add(2, 3) == 5\nprint('the test', 'passes')\n"
RUN_TEST = Call("bash", {"command": "python3 -BS test_calc.py"})
# All in the guest that could hold a key: what processes were given, and where files are written.
SEARCH_GUEST = (
    "sudo cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' '\\n' | sort -u;"
    " sudo grep -rIhs -e sk-the -e only-in /workspace /home /root /tmp /run; echo searched"
)


def make_project(folder: Path) -> Path:
    project = folder / "my project"
    project.mkdir()
    (project / "calc.py").write_text(BROKEN)
    (project / "test_calc.py").write_text(TEST)
    (project / ".env").write_text(f"TOKEN={DOTENV_SECRET}\n")
    return project


def read(agent: str, path: str) -> Call:
    return Call("read", {"path" if agent == "pi" else "filePath": path})


def write(agent: str, path: str, content: str) -> Call:
    return Call("write", {"path" if agent == "pi" else "filePath": path, "content": content})


def fix(agent: str) -> Call:
    if agent == "pi":
        edits = [{"oldText": "a - b", "newText": "a + b"}]
        return Call("edit", {"path": "calc.py", "edits": edits})
    return Call("edit", {"filePath": "calc.py", "oldString": "a - b", "newString": "a + b"})
