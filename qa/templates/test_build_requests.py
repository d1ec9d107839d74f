"""What is wrong with a request for a build is told by name, before any microVM starts."""

import pytest

from functional.support import http_client, new_key
from templates.support import Order, run_step

pytestmark = pytest.mark.templates


@pytest.mark.parametrize(
    ("fields", "status", "word"),
    [
        ({"name": "two words"}, 400, "name"),
        ({"name": "base"}, 409, "built-in"),
        ({"tags": ["a/b"]}, 400, "tag"),
        ({"cpuCount": 0}, 400, "cpuCount"),
        ({"cpuCount": 1000}, 400, "cpuCount"),
        ({"memoryMB": 64}, 400, "memoryMB"),
        ({"memoryMB": 1 << 24}, 400, "memoryMB"),
        ({"diskSizeMB": 1}, 400, "diskSizeMB"),
        ({"maxMemoryMB": 4096}, 400, "maxMemoryMB"),
        ({"gpu": True}, 400, "gpu"),
    ],
    ids=str,
)
def test_a_bad_template_is_refused(rig, module_owner, fields, status, word):
    code, reply = rig.request("POST", "/v3/templates", {"name": "a", **fields}, module_owner.key)
    assert (code, word in reply["message"]) == (status, True), reply


def test_a_bad_build_is_refused_and_can_be_sent_again(rig, module_owner):
    order = Order(rig, module_owner.key)
    for fields, words in [
        ({"fromImage": "too"}, "either fromImage or fromTemplate"),
        ({"steps": [run_step("true"), {"type": "VOLUME"}]}, "step 2: type must be"),
        ({"steps": [{"type": "ENV", "args": ["ALONE"]}]}, "step 1: the args of ENV"),
        ({"steps": [{"type": "COPY", "args": ["a", "b"]}]}, "step 1: filesHash"),
        ({"steps": [run_step("x" * 200_000)]}, "over the limit"),
        ({"exposePorts": [70000]}, "exposePorts"),
        ({"startCmd": "a", "startFromImage": True}, "startFromImage"),
        ({"privileged": True}, "privileged"),
    ]:
        status, reply = order.start(fromTemplate="base", **fields)
        assert (status, words in reply["message"]) == (400, True), reply
    status, reply = order.start(fromImage="a", fromImageRegistry={"type": "aws"})
    assert (status, "fromImageRegistry" in reply["message"]) == (400, True), reply
    assert order.status()["status"] == "waiting"
    assert order.cancel() == 204


@pytest.mark.parametrize(
    ("fields", "step", "words"),
    [
        ({"fromTemplate": "absent"}, "base", '"absent" does not exist'),
        ({"fromImage": "registry.test/absent"}, "base", "registry.test"),
        ({"fromTemplate": "base", "startFromImage": True}, "base", "no ENTRYPOINT or CMD"),
        (
            {
                "fromTemplate": "base",
                "steps": [run_step("sleep 3600"), {"type": "WORKDIR", "args": ["${OPEN"]}],
            },
            "2",
            "step 2 (WORKDIR) failed",
        ),
    ],
    ids=["template", "image", "entrypoint", "variable"],
)
def test_a_build_that_cannot_work_fails_at_once(rig, module_owner, fields, step, words):
    reason = Order(rig, module_owner.key).run(**fields)["reason"]
    assert (reason["step"], words in reason["message"]) == (step, True), reason


def test_too_many_cpus_are_a_warning(rig, module_owner):
    order = Order(rig, module_owner.key, cpuCount=8)
    state = order.status()
    (warning,) = state["logEntries"]
    assert warning["level"] == "warn"
    assert warning["message"].endswith(f"CPUs: {state['cpuCount']}, not 8.")
    assert order.cancel() == 204


def test_an_upload_url_is_good_for_one_upload(rig, module_owner):
    order = Order(rig, module_owner.key)

    def ask(key: str = module_owner.key):
        return rig.request("GET", f"/templates/{order.name}/files/some-hash", key=key)

    assert ask(new_key(rig, module_owner.name, "read-only")["key"])[0] == 403
    status, link = ask()
    assert (status, link["present"], link["url"].startswith(rig.url)) == (201, False, True)
    with http_client(rig) as http:
        assert http.put(link["url"][:-1] + "x", content=b"tar").status_code == 401
        assert http.put(link["url"], content=iter([b"tar"])).status_code == 411
        assert not ask()[1]["present"]
        assert http.put(link["url"], content=b"tar").status_code == 204
        assert http.put(link["url"], content=b"other").status_code == 401
    assert ask()[1]["present"]
    assert order.cancel() == 204
