"""`call` and `say` on a plugin that is installed, and the routes that they use."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from hmapdev.bot.messages.simulated import FIRST_ID
from homeagent.onebot.messages import segment
from tests.plugins import Service, bundle, project
from tests.support import hmapdev

COUNTER = """
from pathlib import Path
from homeagent.chat import Chat
from homeagent.onebot.messages import segment
from homeagent.wire import extensions as x
chat = Chat(plugin)
@plugin.tool
def pid():
    return {"pid": os.getpid()}
@plugin.tool
async def push(group: int):
    picture = [segment("image", file="dot.png")]
    return await chat.call(x.SEND, x.message_to(None, group, picture))
@chat.command("who")
def who(message):
    return f"{os.getpid()} {message.user_id} {message.is_admin}"
@chat.command("boom")
def boom(message):
    raise ValueError("it broke")
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return bundle(tmp_path_factory.mktemp("built"), "c", COUNTER, {"dot.png": "picture"})


@pytest.fixture(scope="module")
def service(tmp_path_factory, built):
    with Service(tmp_path_factory.mktemp("home"), built) as running:
        yield running


def test_call_and_say_reach_the_running_process(service, built):
    pid, home = service.call("c_pid")["pid"], ("--home", service.home)
    assert json.loads(hmapdev("call", "c", "c_pid", *home).stdout) == {"pid": pid}
    said = hmapdev("say", built, "/who", "--user", "7", "--admin", *home)
    assert (said.stdout, "Using what runs" in said.stderr) == (f"{pid} {FIRST_ID + 7} True\n", True)
    failed = hmapdev("say", "c", "/boom", env={"HMAPDEV_HOME": str(service.home)}, status=1)
    assert ("操作失败" in failed.stdout, "it broke" in failed.stderr) == (True, True)


def test_what_cannot_be_done_to_a_running_home_is_refused(service):
    home = ("--home", service.home)
    assert "--set does not" in hmapdev("say", "c", "hi", "--set", "a=1", *home, status=2).stderr
    assert "Installed: c" in hmapdev("call", "d", "c_pid", *home, status=1).stderr


def test_talking_to_a_plugin_that_is_not_running_says_so(service):
    service.api.post("/plugins/c/disable").raise_for_status()
    said = hmapdev("say", "c", "/who", "--home", service.home)
    service.api.post("/plugins/c/enable").raise_for_status()
    assert "warning: c is disabled" in said.stderr


def test_a_plugin_in_a_home_that_was_killed_is_started_by_name(tmp_path, built):
    with Service(tmp_path, built) as service:
        service.kill()
    assert "pid" in hmapdev("call", "c", "c_pid", "--home", tmp_path).stdout


def test_a_reader_of_the_transcript_is_woken_by_a_push_with_its_picture(service):
    api = service.api
    api.post("/chat/messages", json={"message": "/who", "group": 5}).raise_for_status()
    *_, heard, answered, traced = api.get("/chat/messages").json()["lines"]
    assert [line["kind"] for line in (heard, answered, traced)] == ["message", "action", "trace"]
    with ThreadPoolExecutor() as pool:
        reader = pool.submit(api.get, f"/chat/messages?after={traced['number']}&wait=60")
        service.call("c_push", group=api.get("/chat").json()["first_id"] + 5)
        (pushed,) = reader.result().json()["lines"]
    picture = "base64://" + base64.b64encode(b"picture").decode()
    assert pushed["params"]["message"] == [segment("image", file=picture)]


@pytest.mark.parametrize(
    "body", [{}, {"message": "hi", "user": 0}, {"message": [{}]}, {"message": "hi", "grup": 1}]
)
def test_a_bad_message_is_refused(service, body):
    assert service.api.post("/chat/messages", json=body).status_code in (400, 422)


def test_a_folder_of_the_same_name_replaces_a_homes_plugin_only_as_a_path(tmp_path, built):
    home = "--home", tmp_path / "home"
    hmapdev("call", built, "c_pid", *home)
    project(tmp_path, "c", COUNTER.replace("os.getpid()", "'draft'"))
    other = project(tmp_path, "other", "")

    named = hmapdev("call", "c", "c_pid", *home, cwd=tmp_path)
    assert "write ./c" in named.stderr
    for done in named, hmapdev("call", other, "c_pid", "--with", "c", *home, cwd=tmp_path):
        assert isinstance(json.loads(done.stdout)["pid"], int)
    assert hmapdev("say", "c", "/who", *home, cwd=tmp_path).stdout.split()[0].isdigit()

    for words in (["c", "c_pid"], ["./c", "c_pid", *home]):
        assert json.loads(hmapdev("call", *words, cwd=tmp_path).stdout) == {"pid": "draft"}
