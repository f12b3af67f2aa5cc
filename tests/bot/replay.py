"""Replay recorded requests at a real `hmapdev run`: `python -m tests.bot.replay CASES`."""

import json
import sys
import tempfile
from pathlib import Path

import httpx

from tests.plugins import Service
from tests.support import EXAMPLES, PATIENCE, write_tree

TOKEN = "test-token"


def echo_service(home, **config):
    settings = {
        "config.json": {"bot_name": "小青"} | config,
        "secrets.json": {"inbound_token": TOKEN},
    }
    write_tree(home, {name: json.dumps(content) for name, content in settings.items()})
    (home / "secrets.json").chmod(0o600)
    return Service(home, EXAMPLES / "xiaoqing_echo", "--onebot", "127.0.0.1:0")


def endpoint(service):
    return service.address("OneBot endpoint")


def differences(cases, url):
    with httpx.Client(base_url=url, trust_env=False, timeout=PATIENCE) as client:
        for case in cases:
            request, body = case["request"], case["request"].get("body")
            content = {"content" if isinstance(body, str) else "json": body}
            answer = client.request(
                request["method"], request["path"], headers=request["headers"], **content
            )
            if (answer.status_code, answer.json()) != (case["status"], case["response"]):
                yield f"{case['name']}: got {answer.status_code} {answer.text}"


if __name__ == "__main__":
    recorded = json.loads(Path(sys.argv[1]).read_bytes())["cases"]
    with tempfile.TemporaryDirectory() as scratch, echo_service(Path(scratch)) as running:
        failures = list(differences(recorded, endpoint(running)))
    print(*failures, f"{len(recorded) - len(failures)} passed, {len(failures)} failed", sep="\n")
    sys.exit(bool(failures or not recorded))
