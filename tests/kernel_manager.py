"""A stand-in for a packaged kernel's plugin manager and WebUI, as strict as their source."""

import hashlib
import io
import json
import re
import zipfile
from http.server import BaseHTTPRequestHandler

import httpx

from tests.support import PATIENCE

API_KEY = "key of the WebUI"


def manifest(data):
    return json.loads(zipfile.ZipFile(io.BytesIO(data)).read("plugin.json"))


class Kernel:
    """Of the main branch, unless `released`. The versions in `broken` do not start."""

    def __init__(self, *, released=False, broken=()):
        self.released, self.broken = released, broken
        # The bytes of each bundle, by name.
        self.installed = {}
        self.loaded, self.disabled = set(), set()

    def download(self, url):
        return httpx.get(url, trust_env=False, timeout=PATIENCE).raise_for_status().content

    def install(self, data, overwrite):
        try:
            name, version = manifest(data)["name"], manifest(data)["version"]
        except (zipfile.BadZipFile, KeyError) as error:
            return {"error": "invalid package", "details": str(error)}
        answer = {"name": name, "version": version}
        old = name in self.installed and manifest(self.installed[name])["version"]
        if old and not overwrite:
            refusal = {"error": "plugin already exists", "action": "remove_first"}
            return answer | refusal | {"current": old}
        self.installed[name] = data
        answer |= {"status": "installed", "checksum": hashlib.sha256(data).hexdigest()}
        if not old:
            return answer | {"action": "reload_required"}
        answer |= {"action": "upgraded", "previous_version": old, "reload_required": True}
        was_running = name in self.loaded
        self.loaded.discard(name)
        if self.released:
            return answer
        if was_running:
            self.load(name)
        return answer | {"was_running": was_running, "running_restored": name in self.loaded}

    def load(self, name):
        if (
            name not in self.disabled
            and manifest(self.installed[name])["version"] not in self.broken
        ):
            self.loaded.add(name)

    def post(self, content_type, body):
        if not content_type.startswith("application/json"):
            return 200, self.install(body, overwrite=False)
        source = json.loads(body)
        if not source.get("url"):
            # Its unit hides home folders and /tmp.
            missing = {"error": "read file: no such file or directory"}
            return (500, missing) if source.get("path") else (400, "url or path is required")
        try:
            data = self.download(source["url"])
        except httpx.HTTPError as error:
            return 500, {"error": f"download failed: {error}"}
        return 200, self.install(data, source.get("overwrite"))

    def record(self, name):
        flags = {"loaded": name in self.loaded, "disabled": name in self.disabled}
        version = manifest(self.installed[name])["version"]
        return {"name": name, "version": version, "alive": flags["loaded"], **flags}

    def manage(self, method, path, headers, body):
        match method, path.split("/")[1:]:
            case "GET", ["plugins"]:
                return 200, list(map(self.record, self.installed)) or None
            case "POST", ["plugins"]:
                return self.post(headers["Content-Type"], body)
            case "DELETE", ["plugins", name] if name in self.installed:
                del self.installed[name]
                self.loaded.discard(name)
                return 200, {"status": "removed", "name": name, "reload_required": False}
            case "DELETE", ["plugins", name]:
                return 404, {"error": f"plugin {name} not found", "name": name}
            case "POST", ["plugins", *_]:
                return 405, "method not allowed"
        return 404, "404 page not found"

    def webui(self, method, path, headers, body):
        is_known = headers["Authorization"] == f"Bearer {API_KEY}"
        if not re.match("/api/v1/(status$|plugins)", path):
            return (404, "404 page not found") if is_known else (302, '<a href="/login">Found</a>')
        if not is_known:
            return 401, {"error": "unauthorized"}
        match method, path.split("/")[3:]:
            case "GET", ["status"]:
                return 200, {"status": "running", "uptime": "1s", "agents": 1, "version": "1.3.0"}
            case "POST", ["plugins", "reload"]:
                for name in self.installed:
                    self.load(name)
                return 200, {"status": "reloaded"}
            case "POST", ["plugins", name, "disable"] if name not in self.installed:
                return 500, {"error": f"plugin {name} not installed"}
            case "POST", ["plugins", name, "enable"] if name not in self.installed:
                return 500, {"error": f"enable plugin {name} failed"}
            case "POST", ["plugins", name, "disable"]:
                self.disabled.add(name)
                self.loaded.discard(name)
                return 200, {"status": "disabled"}
            case "POST", ["plugins", name, "enable"]:
                self.disabled.discard(name)
                self.load(name)
                return 200, {"status": "enabled"}
        return self.manage(method, path.removeprefix("/api/v1"), headers, body)


def handler(routes):
    """For `Kernel.manage` or `Kernel.webui`."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, answer = routes(self.command, self.path.partition("?")[0], self.headers, body)
            self.send_response(status)
            self.end_headers()
            self.wfile.write((answer if isinstance(answer, str) else json.dumps(answer)).encode())

        do_GET = do_POST = do_DELETE = answer  # noqa: N815

        def log_message(self, *_):
            pass

    return Handler


def plugin_manager(installed):
    kernel = Kernel()
    kernel.installed = installed
    return handler(kernel.manage)
