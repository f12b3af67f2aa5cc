"""Take a QQ template's bundle through one conversation, under an outside model of the kernel.

Usage: python .ci/qq_loop.py FOLDER_WITH_KERNEL_PROBE released|main BUNDLE
"""

import json
import re
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

tools, wire, bundle = sys.argv[1:]
sys.path[:0] = [tools, str(Path(__file__).parent.parent)]
probe, qq = import_module("kernel_probe"), import_module("tests.napcat")
loopback = import_module("tests.loopback")
SECRET = "webhook-secret"


def serve_until(kernel, condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "the plugin did not answer"
        kernel.idle(0.02)


def post(kernel, event, secret):
    """The plugin reads its settings before it answers, so the kernel must go on serving."""
    with ThreadPoolExecutor() as pool:
        status = pool.submit(qq.post, kernel.settings["listen"], event, secret=secret)
        serve_until(kernel, status.done)
    return status.result()


def converse(kernel, napcat):
    assert kernel.definitions["secret"]["type"] == "password"
    assert post(kernel, qq.message("unsigned", user=qq.ADMIN), "") in (401, 403)
    # As the WebUI would, while the plugin runs.
    kernel.settings |= {"secret": SECRET, "group_allowlist": str(qq.GROUP)}
    assert post(kernel, qq.message("a stranger"), SECRET) == 204
    assert post(kernel, qq.message("天气如何", group=qq.GROUP), SECRET) == 204
    serve_until(kernel, lambda: kernel.injected)
    [(method, notice)] = kernel.injected
    assert method == "io.injectInterrupt"

    stored = int(re.search(r"get_message\(id=(\d+)\)", notice)[1])
    assert "天气如何" in kernel.tool(f"{kernel.name}_get_message", {"id": stored})["text"]
    reply = {"payload": "晴", "type": "text", "meta": re.search(r"meta (\{.*?\})", notice)[1]}
    assert kernel.output(kernel.name, reply)["status"] == "sent"
    [delivery] = napcat.account.delivered
    assert (delivery.chat, delivery.id, delivery.text) == ("group", qq.GROUP, "晴")

    kernel.stage("on_input", raw_message=notice, user_id=kernel.name)
    kernel.stage("before_output", final_text="处理错误: no balance")
    serve_until(kernel, lambda: len(napcat.account.delivered) == 2)
    assert "抱歉" in napcat.account.delivered[1].text

    napcat.fail("muted")
    try:
        answer = kernel.output(kernel.name, reply)
    except probe.PluginError:
        return
    raise AssertionError(f"the kernel would count a failed send as sent: {json.dumps(answer)}")


with tempfile.TemporaryDirectory() as root, qq.NapCat("napcat-token") as napcat:
    settings = {"listen": loopback.free_address(), "napcat_url": napcat.url, "token": napcat.token}
    settings["admin"] = str(qq.ADMIN)
    home = probe.install(Path(bundle), Path(root))
    with probe.Kernel(home, settings, main=wire == "main") as kernel:
        converse(kernel, napcat)
        assert kernel.stop() == 0
print(f"ok   a signed event and its reply, on the {wire} wire")
