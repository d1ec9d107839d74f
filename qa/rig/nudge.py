"""Keeps an emulated machine from sleeping through its timer.

QEMU 10's VMRUN and #VMEXIT change the processor's pending interrupts without the lock, and so can
lose one that another thread raises at that moment. If that is the one-shot timer's, the machine
halts until some other interrupt comes, or until its watchdog resets it. Releasing a key that is not
down makes one, and means nothing to the firmware or to Linux.
"""

import json
import subprocess

KEY_UP = {"type": "key", "data": {"down": False, "key": {"type": "qcode", "data": "shift_r"}}}
COMMAND = {"execute": "input-send-event", "arguments": {"events": [KEY_UP]}}
SCRIPT = """
echo '{"execute": "qmp_capabilities"}'
while sleep 0.5 && echo "$0"; do :; done
"""
# A monitor that reads QEMU's standard input.
ARGUMENTS = [
    *("-chardev", "file,id=nudges,path=/dev/null,input-path=/dev/stdin"),
    *("-mon", "nudges,mode=control"),
]


def start() -> subprocess.Popen[bytes]:
    """Its output is for that monitor. It ends when nothing is left to read it."""
    return subprocess.Popen(
        ["sh", "-c", SCRIPT, json.dumps(COMMAND)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
