"""Start the build of a stranger's project, and decide what of this machine it is given."""

import hashlib
import os
import re
import shutil
import signal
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
from hmapdev.base.locations import cache_dir, default_home
from hmapdev.base.logins import login_for
from hmapdev.bundle.source import Built, ConflictError, Order, Source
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
    """Those who only install bundles come here too, so the build's modules load on use."""
    from hmapdev.families import from_source

    work = Path(mkdtemp(dir=scratch))
    variables, readable, writable = _surroundings(order, work)
    index_variables, index_folders = _package_indexes(order.source, work)
    needed = [
        *system.interpreter_rules(sys.executable),
        *(Rule(os.path.realpath(path), "read") for path in (*readable, *index_folders)),
        *(Rule(os.path.realpath(path), "write") for path in writable),
    ]
    rules = system.system_rules([os.path.realpath(p) for p in (default_home(), cache_dir())])
    rules, shortfall = fit_to_host([*rules, *needed], (rule.path for rule in needed), "its build")
    job = from_source.Job(order, rules if landlock.version() else None, variables | index_variables)
    answer = _run(["-m", from_source.__name__, str(work)], msgspec.json.encode(job), work)
    cache.prune()
    outcome = msgspec.json.decode(answer, type=from_source.Outcome)
    if built := outcome.built:
        return built._replace(warnings=[*built.warnings, *filter(None, [shortfall])])
    text = f"{outcome.error}\n{outcome.hint}".replace(str(scratch / "source"), "the source")
    text += f"\n{_WHY_DENIED}" if "permission denied" in text.lower() else ""
    message, *hints = filter(None, text.splitlines())
    raise (ConflictError if outcome.is_conflict else HmapError)(message, hint="\n".join(hints))


def _run(arguments: list[str], given: bytes, work: Path) -> bytes:
    variables = system.inherited_variables() | {"HOME": str(work), "TMPDIR": str(work)}
    if site.ENABLE_USER_SITE:  # With another HOME, Python would not find what is installed there.
        variables["PYTHONUSERBASE"] = site.getuserbase()
    command, pipe = [sys.executable, "-P", "-X", "utf8", *arguments], subprocess.PIPE
    with subprocess.Popen(
        command,
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        cwd="/",
        env=variables,
        start_new_session=True,
    ) as process:
        try:
            answer, said = process.communicate(given, _LONGEST)
        except subprocess.TimeoutExpired:
            raise HmapError(f"the build did not finish in {_LONGEST // 60} minutes") from None
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        raise HmapError("the build broke off", hint=said.decode(errors="replace")[-2000:])
    return answer


def _surroundings(order: Order, work: Path) -> tuple[dict[str, str], list[Path], list[Path]]:
    """Its variables, and what it may read and write."""
    from uv import find_uv_bin

    from hmapdev.families.registry import project_root
    from hmapdev.sdk.store import store_root

    root, source = project_root(Path(order.folder)), order.source
    # The owner's caches hold private projects. One source's results are not another's either.
    origin = source.address or ("set" if source.members else order.folder)
    names = ("tools", hashlib.sha256(os.fsencode(origin)).hexdigest()[:16])
    shared, own = caches = [cache.section("sources") / name for name in names]
    for folder in caches:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        cache.mark_used(folder)
    variables = {"XDG_CACHE_HOME": str(shared), "HMAPDEV_CACHE_DIR": str(own)}
    variables |= {"HOMEAGENT_SDK_DIR": str(store_root()), "GIT_CONFIG_NOSYSTEM": "1"}
    readable = [root, Path(hmapdev.__file__).parent.parent, store_root()]
    readable += [Path(find_uv_bin()), *(Path(p) for p in sys.path if p.endswith("-packages"))]
    if any(order.root.glob("*.go")) and (go := _go_settings()):
        variables |= go | {"GOPATH": str(shared / "go"), "GOFLAGS": "-modcacherw"}
        variables["PATH"] = os.pathsep.join([f"{go['GOROOT']}/bin", *os.get_exec_path()])
        readable.append(Path(go["GOROOT"]))
    if not source.is_folder:
        return variables, readable, [work, root, *caches]
    git_variables, git_files = _ignore_rules(root)
    return variables | git_variables, [*readable, *git_files, *_lists_above(root)], [work, *caches]


def _lists_above(root: Path) -> list[Path]:
    """What a monorepo says of the folder's submodules and packages."""
    from hmapdev.build.dependencies.pyproject import PYPROJECT, workspace_top

    files = [folder / ".gitmodules" for folder in root.parents]
    with suppress(HmapError):  # The build reports a broken file.
        # Its own workspace stays shut: a build that saw no members would ask an index for them.
        top = workspace_top(root)
        files += [folder / PYPROJECT for folder in root.parents if folder != top]
    return [file for file in files if file.is_file() and not file.is_symlink()]


def _package_indexes(source: Source, work: Path) -> tuple[dict[str, str], list[Path]]:
    """The owner's indexes, and never the project's: as variables, and those that are folders."""
    from hmapdev.build.dependencies.indexes import index_settings, without_private_indexes
    from hmapdev.build.standalone import CHANNEL_VARIABLE

    settings = index_settings(Path("/"))
    # A registry's plugin needs no private package, and could send away one that it named.
    # What the owner typed may need one, and would get a squatter's of that name in its place.
    if source.index or source.members:
        settings = without_private_indexes(settings)
    variables = {k: v for k, v in settings.variables.items() if _INDEX_VARIABLES.fullmatch(k)}
    variables[CHANNEL_VARIABLE] = os.environ.get(CHANNEL_VARIABLE, "")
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
