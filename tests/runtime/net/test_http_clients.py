import subprocess
import sys

FIRST_REQUEST = """
import asyncio, sys, threading
from hmapdev.runtime.net.clients import Clients

class Watcher:
    def find_spec(self, name, *_):
        if name.startswith(("httpx", "httpcore", "anyio")):
            print(threading.current_thread() is threading.main_thread(), name)

async def answer(reader, writer):
    await reader.readuntil(b"\\r\\n\\r\\n")
    writer.write(b"HTTP/1.1 204 No Content\\r\\n\\r\\n")
    writer.close()

async def main():
    server = await asyncio.start_server(answer, "127.0.0.1", 0)
    url, clients = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", Clients()
    await clients.load()
    assert (await clients.to(url).get(url)).status_code == 204
    await clients.close()

sys.meta_path.insert(0, Watcher())
asyncio.run(main())
"""


def test_a_first_request_imports_nothing_on_the_loop():
    lines = subprocess.check_output([sys.executable, "-c", FIRST_REQUEST], text=True).splitlines()
    assert "False httpx" in lines
    assert [line for line in lines if line.startswith("True")] == []
