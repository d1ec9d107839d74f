"""Runs a command in a new sandbox, through the official E2B SDK.

Nothing here is specific to Redoubt: the variables in build/env point the SDK at the appliance.
"""

from e2b import Sandbox

PROGRAM = """\
import platform
print(f"Hello from Python {platform.python_version()} on Linux {platform.release()}")
"""


def main() -> None:
    with Sandbox.create() as sandbox:
        print(f"Sandbox {sandbox.sandbox_id} is running in a microVM of its own.")
        sandbox.files.write("hello.py", PROGRAM)
        result = sandbox.commands.run("python3 hello.py")
        print(result.stdout, end="")
        print(f"The command exited with status {result.exit_code}.")


if __name__ == "__main__":
    main()
