"""Start the build of a stranger's project, and decide what of this machine it is given."""

import hashlib
import os
import re
import shutil
import site
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp
from urllib.parse import unquote, urlsplit

import msgspec

import hmapdev
from hmapdev.base import cache
from hmapdev.base.errors import HmapError
from hmapdev.base.git import git
from hmapdev.base.locations import cache_dir, default_home, shipped
from hmapdev.base.logins import login_for
from hmapdev.bundle.source import Built, ConflictError, Order
from hmapdev.confinement import landlock, system
from hmapdev.confinement.landlock import Rule
from hmapdev.confinement.shortfalls import fit_to_host

_LONGEST = 1800
_INDEX_VARIABLES = re.compile(
    r"UV_(?!CACHE_DIR|CREDENTIALS_DIR|KEYRING)\w+|SSL_CERT_FILE|ALL_PROXY"
)
_GO_SETTINGS = ("GOROOT", "GOPROXY", "GOSUMDB")
_WHY_DENIED = (
    "It is built with no access to your other files. "
    "If it needs them and you trust it, run `hmapdev build` and install the bundle."
)


def build_confined(order: Order, scratch: Path) -> Built:
    from hmapdev.families import from_source
    from hmapdev.families.registry import project_root
    from hmapdev.sdk.store import store_root

    root, work = project_root(Path(order.folder)), Path(mkdtemp(dir=scratch))
    # The owner's caches hold private projects. One source's results are not another's either.
    origin = order.source.address or ("set" if order.source.members else order.folder)
    names = ("tools", hashlib.sha256(os.fsencode(origin)).hexdigest()[:16])
    shared, own = caches = [cache.section("sources") / name for name in names]
    for folder in caches:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        cache.mark_used(folder)
    index_variables, index_folders = _package_indexes(work)
    go = _go_settings() if any(root.glob("*.go")) else {}
    git_variables, git_files = _ignore_rules(root) if order.source.is_folder else ({}, [])
    readable: list[Path | str] = [
        root,
        *(Path(hmapdev.__file__).parent, shipped("sdk_store"), store_root()),
        *(path for path in sys.path if path.endswith("-packages")),
        *index_folders,
        *filter(None, [go.get("GOROOT"), shutil.which("go")]),
        *git_files,
    ]
    writable = [work, *caches, *([] if order.source.is_folder else [root])]
    needed = [
        *system.interpreter_rules(sys.executable),
        *(Rule(os.path.realpath(path), "read") for path in readable),
        *(Rule(os.path.realpath(path), "write") for path in writable),
    ]
    rules = system.system_rules([os.path.realpath(p) for p in (default_home(), cache_dir())])
    rules, shortfall = fit_to_host([*rules, *needed], (rule.path for rule in needed), "its build")
    variables = system.inherited_variables() | git_variables | go
    variables |= {"HOME": str(work), "TMPDIR": str(work), "HOMEAGENT_SDK_DIR": str(store_root())}
    variables |= {"XDG_CACHE_HOME": str(shared), "HMAPDEV_CACHE_DIR": str(own)}
    variables |= {"GOPATH": str(shared / "go"), "GOFLAGS": "-modcacherw"}
    job = from_source.Job(order, rules if landlock.version() else None, index_variables)
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-X", "utf8", "-m", from_source.__name__, work],
            input=msgspec.json.encode(job),
            capture_output=True,
            cwd="/",
            env=variables | _import_path(),
            timeout=_LONGEST,
        )
    except subprocess.TimeoutExpired:
        raise HmapError(f"the build did not finish in {_LONGEST // 60} minutes") from None
    cache.prune()
    if done.returncode:
        raise HmapError("the build broke off", hint=done.stderr.decode(errors="replace")[-2000:])
    outcome = msgspec.json.decode(done.stdout, type=from_source.Outcome)
    if not outcome.built:
        message, _, more = outcome.error.replace(str(scratch / "source"), "the source").partition(
            "\n"
        )
        is_denied = "permission denied" in f"{outcome.error}{outcome.hint}".lower()
        hint = "\n".join(filter(None, [more, outcome.hint, _WHY_DENIED if is_denied else ""]))
        raise (ConflictError if outcome.is_conflict else HmapError)(message, hint=hint)
    warnings = [*outcome.built.warnings, *filter(None, [shortfall])]
    return outcome.built._replace(warnings=warnings)


def _import_path() -> dict[str, str]:
    """With another HOME, Python would not find what `pip install --user` installed."""
    return {"PYTHONUSERBASE": site.getuserbase()} if site.ENABLE_USER_SITE else {}


def _package_indexes(work: Path) -> tuple[dict[str, str], list[Path]]:
    """The owner's indexes, and never the project's: as variables, and those that are folders."""
    from hmapdev.build.dependencies.indexes import index_settings

    settings = index_settings(Path("/"))
    variables = {k: v for k, v in settings.variables.items() if _INDEX_VARIABLES.fullmatch(k)}
    for line in settings.source_lines:
        option, _, place = line.removeprefix("--").partition(" ")
        name = f"PIP_{option.upper().replace('-', '_')}"
        variables[name] = f"{variables.get(name, '')} {place or 1}".strip()
    lines = [line for line in settings.uv_toml.splitlines() if not line.startswith("cache-dir")]
    (work / "uv.toml").write_text(uv_toml := "\n".join(lines), "utf-8")
    named = [v for k, v in variables.items() if "INDEX" in k or "LINKS" in k]
    places = [*re.findall(r'"([^"]+)"', uv_toml), *re.split(r"[\s,]+|\w+=", " ".join(named))]
    # Only the indexes' own logins, since a project may name a package at any address.
    logins = {urlsplit(p).hostname: login_for(p)[0] for p in places if p.startswith("http")}
    entries = (f"machine {host} login {v[0]} password {v[1]}\n" for host, v in logins.items() if v)
    (work / ".netrc").write_text("".join(entries), "utf-8")
    local = [unquote(urlsplit(p).path) if p.startswith("file:") else p for p in places]
    folders = [Path(path) for path in local if path.startswith("/")]
    # An index links to files beside it.
    folders = [path.parent if path.name == "simple" else path for path in folders]
    variables |= {"UV_CONFIG_FILE": str(work / "uv.toml"), "PIP_CONFIG_FILE": os.devnull}
    return variables, [path for path in folders if not Path.home().is_relative_to(path)]


def _go_settings() -> dict[str, str]:
    if not (go := shutil.which("go")):
        return {}
    done = subprocess.run([go, "env", *_GO_SETTINGS], cwd="/", capture_output=True)
    return dict(zip(_GO_SETTINGS, os.fsdecode(done.stdout).splitlines(), strict=False))


def _ignore_rules(root: Path) -> tuple[dict[str, str], list[Path]]:
    """What says which files of the owner's folder ship, and lies outside it."""
    files = [folder / ".gitignore" for folder in root.parents]
    personal = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
    with suppress(HmapError):
        top, common = git(
            "-C", str(root), "rev-parse", "--show-toplevel", "--git-common-dir"
        ).splitlines()
        files += [Path(top, ".git"), root / common]
        chosen = git("config", "--global", "--path", "--includes", "core.excludesfile")
        personal = Path(chosen.strip())
    variables = {"GIT_CONFIG_KEY_0": "core.excludesfile", "GIT_CONFIG_VALUE_0": str(personal)}
    return variables | {"GIT_CONFIG_COUNT": "1"}, [*files, personal]
