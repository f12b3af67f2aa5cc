"""Packages that bot plugins really use, from the real index, in two bundles."""

from hmapdev.testing import Harness
from tests.build.projects import build_one, make_project
from tests.bundle.helpers import contents
from tests.pythons import python_3

PACKAGES = [
    *("aiohttp", "beautifulsoup4", "feedparser", "googleapis-common-protos", "httpx", "jieba"),
    *("joblib", "matplotlib", "pillow", "pypinyin", "pyyaml", "qrcode", "yt-dlp"),
]
WORK = """
import io, multiprocessing, os, subprocess, sys

def square(n):
    import yaml
    return n * n, os.getpid()

def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

def workers():
    import joblib, yt_dlp
    squares = joblib.Parallel(n_jobs=2)(joblib.delayed(square)(n) for n in (2, 3))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        squares += pool.map(square, [4])
    versions = {output(sys.executable, "-m", "yt_dlp", "--version"), output("yt-dlp", "--version")}
    return {
        "squares": [n for n, pid in squares if pid != os.getpid()],
        "yt-dlp": versions == {yt_dlp.version.__version__},
    }

def libraries():
    import aiohttp, bs4, feedparser, httpx, jieba, pypinyin, qrcode, yaml
    from google.protobuf.json_format import MessageToDict
    from google.rpc.status_pb2 import Status
    from matplotlib.figure import Figure
    from PIL import Image
    figure, chart = Figure((2, 1), dpi=50), io.BytesIO()
    figure.add_subplot().set_title("a")
    figure.savefig(chart)
    return {
        "aiohttp": aiohttp.BasicAuth("a").login,
        "bs4": bs4.BeautifulSoup("<b>x</b>", "html.parser").b.text,
        "feedparser": feedparser.parse("<feed><title>新闻</title></feed>").feed.title,
        "google": MessageToDict(Status(code=5)),
        "httpx": httpx.Client().is_closed,
        "jieba": jieba.lcut("我爱北京"),
        "matplotlib": list(Image.open(chart).size),
        "pypinyin": pypinyin.lazy_pinyin("小青"),
        "qrcode": qrcode.make("x").size[0],
        "yaml": yaml.load("a: 1", yaml.CSafeLoader),
    }
"""
PLUGIN = """
import work
from homeagent import Plugin

plugin = Plugin()
plugin.tool(work.workers, timeout=300)
plugin.tool(work.libraries, timeout=300)
"""


def test_they_work_in_the_sandbox(tmp_path):
    files = {"plugin.py": PLUGIN, "work.py": WORK}
    bundle = build_one(make_project(tmp_path, files, dependencies=PACKAGES))
    with Harness(bundle) as plugin:
        assert plugin.call("demo_workers") == {"squares": [4, 9, 16], "yt-dlp": True}
        assert plugin.call("demo_libraries") == {
            "aiohttp": "a",
            "bs4": "x",
            "feedparser": "新闻",
            "google": {"code": 5},
            "httpx": False,
            "jieba": ["我", "爱", "北京"],
            "matplotlib": [100, 50],
            "pypinyin": ["xiao", "qing"],
            "qrcode": 290,
            "yaml": {"a": 1},
        }


def test_one_bundle_with_native_code_runs_on_3_10_and_3_13(tmp_path, monkeypatch):
    code = """
import sys, PIL.Image
from homeagent import Plugin
plugin = Plugin()
@plugin.tool
def ask():
    return [sys.version_info[1], PIL.Image.new("L", (2, 2), 7).resize((1, 1)).tobytes()[0]]
"""
    keys = {"dependencies": ["pillow"], "python": ["3.10", "3.13"]}
    pythons = {minor: python_3(minor) for minor in (10, 13)}
    path = build_one(make_project(tmp_path, {"plugin.py": code}, **keys))
    assert sum(name.endswith("/PIL/Image.py") for name in contents(path)) == 1
    for minor, python in pythons.items():
        monkeypatch.setenv("HOMEAGENT_PYTHON", python)
        with Harness(path) as plugin:
            assert plugin.call("demo_ask") == [minor, 7]
