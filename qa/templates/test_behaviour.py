"""A template behaves as its image does under Docker."""

import io
import tarfile
from collections.abc import Iterator

import pytest
from e2b import (
    BuildException,
    InvalidArgumentException,
    PtySize,
    Sandbox,
    Template,
    wait_for_file,
    wait_for_port,
    wait_for_process,
)

from functional.support import PATIENCE_S, output, read_until, redoubt_ok
from templates import images
from templates.images import directory, file
from templates.support import Order, build

pytestmark = pytest.mark.templates

SERVE = ["/opt/app/bin/busybox", "httpd", "-f", "-p", "8000", "-h"]
APP_PATH = "/opt/app/bin:/usr/bin:/bin"


@pytest.fixture(scope="module")
def app(rig, module_owner) -> str:
    """A template of a Debian image, which starts its ENTRYPOINT and CMD."""
    with tarfile.open(fileobj=io.BytesIO(images.root("busybox"))) as tar:
        busybox = tar.extractfile("./bin/busybox").read()
    top = images.layer(
        file("etc/passwd", "root:x:0:0::/root:/bin/bash\napp:x:1200:1200::/home/app:/bin/bash\n"),
        file("etc/hosts"),
        directory("home/app", uid=1200, gid=1200),
        file("opt/app/bin/busybox", busybox, mode=0o755),
        file("opt/app/bin/date", "#!/bin/sh\necho shadowed\n", mode=0o755),
        file("srv/app/two words/index.html", "served\n"),
    )
    image = images.make(
        images.root("debian"),
        top,
        Env=["MODE=ci", f"PATH={APP_PATH}"],
        User="app",
        WorkingDir="/srv/app",
        Entrypoint=SERVE,
        Cmd=["two words"],
    )
    images.store(rig, module_owner.key, "app:1", image)
    order = Order(rig, module_owner.key, "app", diskSizeMB=512)
    state = order.run(fromImage="app:1", startFromImage=True, exposePorts=[8000])
    assert state["status"] == "ready", state
    return order.name


@pytest.fixture(scope="module")
def box(app) -> Iterator[Sandbox]:
    with Sandbox.create(app, timeout=3600, allow_internet_access=False) as sandbox:
        yield sandbox


@pytest.fixture(scope="module")
def small(rig, module_owner) -> None:
    """The images `bare` and `alpine`, whose profile goes on to /etc/profile.d as Alpine's does."""
    profile = 'export PATH=/usr/bin:/bin\nfor each in /etc/profile.d/*.sh; do . "$each"; done\n'
    alpine = images.make(images.root("alpine"), images.layer(file("etc/profile", profile)))
    images.store(rig, module_owner.key, "alpine", alpine)
    images.store(rig, module_owner.key, "bare", images.make(images.root("bare")))


def test_commands_and_terminals_have_the_images_variables(box):
    assert output(box, "echo $MODE $PATH; date") == f"ci {APP_PATH}\nshadowed\n"
    terminal = box.pty.create(PtySize(rows=24, cols=200), timeout=PATIENCE_S)
    box.pty.send_stdin(terminal.pid, b'echo "<$MODE $PATH>"; exit\n')
    assert f"<ci {APP_PATH}>" in read_until(terminal, r"<[^$]*>")


def test_variables_of_a_create_and_of_a_command_override_them(app, new_sandbox):
    sandbox = new_sandbox(app, envs={"MODE": "create"})
    assert output(sandbox, "echo $MODE $PATH") == f"create {APP_PATH}\n"
    assert output(sandbox, "echo $MODE $PATH", envs={"MODE": "own", "PATH": "/bin"}) == "own /bin\n"


def test_the_user_and_the_directory_are_the_images(box):
    assert output(box, "id -un; pwd") == "app\n/srv/app\n"
    assert output(box, "id -un; pwd", user="root", cwd="/etc") == "root\n/etc\n"


def test_entrypoint_and_cmd_serve_at_local_names(box):
    script = "for name in localhost $(hostname); do busybox wget -qO- http://$name:8000/; done"
    assert output(box, script) == "served\n" * 2
    assert len(output(box, "getent hosts localhost $(hostname)").splitlines()) == 2


def test_the_writable_layer_has_the_size_that_was_asked(box):
    assert 400 < int(output(box, "df -m --output=size /").split()[1]) <= 512


@pytest.mark.soak
def test_a_boot_from_disk_keeps_the_defaults_and_starts_again(app, new_sandbox):
    sandbox = new_sandbox(app)
    sandbox.pause(keep_memory=False)
    sandbox.connect()
    script = "id -un; pwd; echo $MODE; until busybox wget -qO- localhost:8000; do sleep 1; done"
    assert output(sandbox, script).split() == ["app", "/srv/app", "ci", "served"]


@pytest.mark.soak
def test_a_diff_of_a_disk_runs_no_start_command(small, new_sandbox):
    start = "cat /proc/sys/kernel/random/uuid >>/tmp/starts; exec sleep 3600"
    template = Template().from_image("alpine").set_start_cmd(start, wait_for_file("/tmp/starts"))
    sandbox = new_sandbox(build(template).name)
    booted = new_sandbox(sandbox.create_snapshot(mode="filesystem").snapshot_id)
    assert redoubt_ok("diff", booted.sandbox_id, "0", "0") == ""


def test_with_no_shell_files_work_and_a_command_says_what_is_missing(small, new_sandbox):
    sandbox = new_sandbox(build(Template().from_image("bare")).name)
    with pytest.raises(InvalidArgumentException, match="neither /bin/bash nor /bin/sh"):
        sandbox.commands.run("echo ok")
    sandbox.files.write("/tmp/note", "kept")
    assert sandbox.files.read("/tmp/note") == "kept"


@pytest.mark.soak
def test_with_no_shell_a_step_can_only_be_a_program(small, capsys):
    steps = Template().from_image("bare").run_cmd("/hello").run_cmd("/hello >file")
    with pytest.raises(BuildException, match="step 2.*neither /bin/bash nor /bin/sh"):
        build(steps)
    assert "hello" in capsys.readouterr().out.splitlines()


@pytest.mark.soak
def test_a_dockerfile_is_built(small, tmp_path, new_sandbox):
    (tmp_path / "a.txt").write_text("a")
    (tmp_path / "b.txt").write_text("b")
    dockerfile = """
        FROM alpine
        ARG WHO=world
        ENV GREETING="hello $WHO" PATH=/opt/bin:$PATH
        COPY --chown=nobody --chmod=600 *.txt /data/
        RUN hello >/data/said && \\
            mkdir -p /opt/bin && ln -s /usr/bin/hello /opt/bin/again
        RUN ["touch", "/data/two words"]
        ENTRYPOINT ["httpd", "-f", "-p"]
        CMD ["7000", "-h", "/data"]
    """
    template = Template(file_context_path=tmp_path).from_dockerfile(dockerfile)
    sandbox = new_sandbox(build(template.set_ready_cmd(wait_for_port(7000))).name)
    script = "id -un; pwd; echo $GREETING; again; wget -qO- localhost:7000/said"
    assert output(sandbox, script).splitlines() == [
        *("user", "/home/user", "hello world", "hello", "hello")
    ]
    assert output(sandbox, "cd /data; stat -c '%n %U %a' *").splitlines() == [
        *("a.txt nobody 600", "b.txt nobody 600", "said root 644", "two words root 644")
    ]


@pytest.mark.soak
@pytest.mark.parametrize(
    "ready",
    [wait_for_file("/tmp/ready"), wait_for_process("tail"), "grep -q yes /tmp/ready"],
    ids=["file", "process", "command"],
)
def test_a_template_is_saved_only_when_it_is_ready(small, new_sandbox, ready):
    start = "sleep 3; hostname >/tmp/host; echo yes >/tmp/ready; exec /bin/tail -f /dev/null"
    sandbox = new_sandbox(build(Template().from_image("alpine").set_start_cmd(start, ready)).name)
    assert sandbox.files.read("/tmp/host").strip() != sandbox.sandbox_id


@pytest.mark.soak
def test_a_start_command_that_fails_ends_the_build_with_its_output(small):
    template = Template().from_image("alpine").set_start_cmd("echo no port >&2; exit 3", "false")
    with pytest.raises(BuildException, match="start command failed: exit status 3\nno port"):
        build(template, "stillborn")
    assert not Template.exists("stillborn")


@pytest.mark.soak
def test_base_stands_in_for_the_sdks_default_image(module_owner, new_sandbox):
    built = build(Template().from_base_image().run_cmd("id -un >made; sudo touch /opt/made"))
    script = "pwd; cat made; sudo stat -c %U /opt/made; python3 -c 'import ssl; print(6 * 7)'"
    assert output(new_sandbox(built.name), script).split() == ["/home/user", "user", "root", "42"]
