"""The packages behind well-known import names. Anyone can publish any name, so none is guessed."""

from collections.abc import Collection, Iterable

from hmapdev.project.imports import Import
from hmapdev.project.packages import package_name
from hmapdev.project.problems import Report

_SAME_NAME = (
    *("aiofiles", "aiohttp", "aiosqlite", "anyio", "apscheduler", "astropy", "astroquery"),
    *("certifi", "chardet", "cryptography", "fastapi", "feedparser", "httpx", "imageio", "jieba"),
    *("jinja2", "jsonschema", "loguru", "lxml", "markdown", "matplotlib", "msgpack", "networkx"),
    *("numpy", "openai", "openpyxl", "orjson", "packaging", "pandas", "paramiko", "peewee"),
    *("psutil", "pydantic", "pygments", "pypinyin", "pytz", "qrcode", "requests", "rich", "scipy"),
    *("sqlalchemy", "sqlmodel", "structlog", "sympy", "tenacity", "toml", "tomli", "tomlkit"),
    *("tqdm", "urllib3", "uvicorn", "websockets", "yarl"),
    *("babel", "mcp", "playwright", "pyarrow", "rapidfuzz", "watchfiles"),
)

# The first package is the one to add. If any of the others is declared, it serves instead.
KNOWN_IMPORTS: dict[str, tuple[str, ...]] = {name: (name,) for name in _SAME_NAME} | {
    "PIL": ("pillow", "pillow-simd"),
    "bs4": ("beautifulsoup4", "bs4"),
    "cv2": (
        *("opencv-python-headless", "opencv-python"),
        *("opencv-contrib-python", "opencv-contrib-python-headless"),
    ),
    "dateutil": ("python-dateutil",),
    "dotenv": ("python-dotenv",),
    "faiss": ("faiss-cpu", "faiss-gpu"),
    "google.genai": ("google-genai",),
    "json_repair": ("json-repair",),
    "jupyter_client": ("jupyter-client",),
    "jwt": ("pyjwt", "jwt"),
    "maim_message": ("maim-message",),
    "sklearn": ("scikit-learn",),
    "typing_extensions": ("typing-extensions",),
    "yaml": ("pyyaml",),
}


def known_name(use: Import) -> str:
    """The key of `KNOWN_IMPORTS` that an import is of, or nothing."""
    members = (f"{use.module}.{name}" for name in use.names)
    names = [".".join(name.split(".")[:2]) for name in (use.module, *members)]
    return next((name for name in (use.top, *names) if name in KNOWN_IMPORTS), "")


def packages_of(use: Import) -> set[str]:
    """Those that it may be of."""
    return {package_name(use.top), *KNOWN_IMPORTS.get(known_name(use), ())}


def packages_for(uses: Iterable[Import], covered: Collection[str]) -> dict[str, Import]:
    """The packages to add for these imports, besides those `covered`, each with its first use."""
    found: dict[str, Import] = {}
    for use in uses:
        choices = KNOWN_IMPORTS.get(known_name(use), ())
        if choices and not any(choice in covered for choice in choices):
            found.setdefault(choices[0], use)
    return found


def report_inferred(package: str, use: Import, report: Report) -> None:
    why = f"no package is declared for {known_name(use)}, so {package} is used"
    hint = f"Run `hmapdev add {package}`."
    report.warning("dependency-inferred", why, file=use.file, line=use.line, hint=hint)
