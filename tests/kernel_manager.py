"""A stand-in for the plugin manager of HomeAgent's main branch."""

import hashlib
import io
import json
import zipfile
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import httpx


def manifest(data):
    return json.loads(zipfile.ZipFile(io.BytesIO(data)).read("plugin.json"))


def install(installed, data, overwrite):
    name, version = manifest(data)["name"], manifest(data)["version"]
    answer = {"name": name, "version": version}
    if name not in installed:
        answer["action"] = "reload_required"
    elif overwrite:
        answer |= {"action": "upgraded", "reload_required": True, "running_restored": True}
        answer["previous_version"] = manifest(installed[name])["version"]
    else:
        refusal = {"error": "plugin already exists", "action": "remove_first"}
        return answer | refusal | {"current": manifest(installed[name])["version"]}
    installed[name] = data
    return answer | {"status": "installed", "checksum": hashlib.sha256(data).hexdigest()}


def plugin_manager(installed, *, sees_files=True):
    """A request handler. `installed` maps each name to the bytes of its bundle."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self, status, body):
            self.send_response(status)
            self.end_headers()
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

        def do_GET(self):
            if self.path != "/plugins":
                return self.answer(404, "404 page not found")
            listed = [manifest(data) for data in installed.values()]
            records = [{"name": each["name"], "version": each["version"]} for each in listed]
            return self.answer(200, records or None)

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if self.headers["Content-Type"] != "application/json":
                return self.answer(200, install(installed, body, overwrite=False))
            source = json.loads(body)
            if source.get("url"):
                data = httpx.get(source["url"], trust_env=False).content
            elif sees_files:
                data = Path(source["path"]).read_bytes()
            else:
                return self.answer(500, {"error": "read file: no such file or directory"})
            return self.answer(200, install(installed, data, source.get("overwrite")))

        def log_message(self, *_):
            pass

    return Handler
