import json
import shutil
from contextlib import contextmanager

import pytest

from hmapdev.families.local import build_for_host
from hmapdev.testing import Harness
from tests import napcat as qq
from tests.loopback import free_address
from tests.support import hmapdev

TOKEN, SECRET = "napcat-token", "webhook-secret"
OPEN = {"dm_policy": "open", "group_policy": "open", "user_per_minute": 0, "user_per_day": 0}


class Bot(Harness):
    """The QQ plugin beside a loopback NapCat."""

    strict = True

    def __init__(self, bundle, napcat, home=None, usual=OPEN, **settings):
        self.napcat, self.listen = napcat, free_address()
        ours = {"listen": self.listen, "napcat_url": napcat.url, "admin": qq.ADMIN}
        ours |= {"token": TOKEN, "secret": SECRET}
        super().__init__(bundle, settings=ours | usual | settings, home=home)
        self.data = self.runtime.home.data / self.name

    def post(self, event, secret=SECRET, **options):
        return qq.post(self.listen, event, secret=secret, **options)

    def hear(self, text, **fields):
        event = qq.message(text, **fields)
        assert self.post(event) == 204
        return event

    def notices(self, count):
        self.wait_for(lambda: len(self.injections) >= count)
        return [injection["text"] for injection in self.injections]

    def history(self, user=qq.USER):
        return self.call("qqbot_get_history", user_id=user, count=50)["messages"]

    def send(self, payload, type="text", **meta):
        meta = json.dumps(meta or {"group_id": qq.GROUP})
        return self.call("output_send__qqbot", payload=payload, type=type, meta=meta)


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    parent = tmp_path_factory.mktemp("qq")
    hmapdev("init", "qqbot", "--template", "qq", cwd=parent)
    return parent / "qqbot"


@pytest.fixture(scope="session")
def bundle(project, tmp_path_factory):
    return build_for_host(project, tmp_path_factory.mktemp("bundle")).path


@pytest.fixture
def napcat():
    with qq.NapCat(TOKEN) as server:
        yield server


@pytest.fixture
def bot(bundle, napcat):
    with Bot(bundle, napcat) as running:
        yield running


@pytest.fixture
def edited(project, napcat, tmp_path):
    """Starts a copy of the project in which one constant is smaller."""

    @contextmanager
    def start(file, old, new, **options):
        copy = shutil.copytree(project, tmp_path / "copy")
        source = (copy / file).read_text("utf-8")
        assert old in source
        (copy / file).write_text(source.replace(old, new), "utf-8")
        with Bot(copy, napcat, **options) as running:
            yield running

    return start
