"""The packages behind well-known import names. Anyone can publish any name, so none is guessed."""

_SAME_NAME = (
    *("aiofiles", "aiohttp", "aiosqlite", "anyio", "apscheduler", "astropy", "astroquery"),
    *("certifi", "chardet", "cryptography", "fastapi", "feedparser", "httpx", "imageio", "jieba"),
    *("jinja2", "jsonschema", "loguru", "lxml", "markdown", "matplotlib", "msgpack", "networkx"),
    *("numpy", "openai", "openpyxl", "orjson", "packaging", "pandas", "paramiko", "peewee"),
    *("psutil", "pydantic", "pygments", "pypinyin", "pytz", "qrcode", "requests", "rich", "scipy"),
    *("sqlalchemy", "sqlmodel", "structlog", "sympy", "tenacity", "toml", "tomli", "tomlkit"),
    *("tqdm", "urllib3", "uvicorn", "websockets", "yarl"),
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
    "json_repair": ("json-repair",),
    "jupyter_client": ("jupyter-client",),
    "maim_message": ("maim-message",),
    "sklearn": ("scikit-learn",),
    "typing_extensions": ("typing-extensions",),
    "yaml": ("pyyaml",),
}
