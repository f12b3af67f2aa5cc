"""Which release of maibot-plugin-sdk a plugin gets."""

from collections.abc import Collection, Iterable

from hmapdev.base.versions import version_order
from hmapdev.families.maibot.facts import Fact
from hmapdev.families.maibot.model import FILE
from hmapdev.families.maibot.reader import PluginSummary
from hmapdev.project.packages import package_name
from hmapdev.project.problems import Report

SDK = "maibot-plugin-sdk"
# The first release with all that the adapter calls.
OLDEST = "2.4.0"

# What MaiBot required last before 1.2. It loads a plugin on any patch release of its range's end.
_BEFORE_1_2 = "2.7.1"
_AFTER_2_4 = ("chat.open_session", "llm.embed", "llm.transcribe_audio", "maisaka.", "statistics.")


def allowed(plugin: PluginSummary, report: Report) -> str:
    """The manifest's range, as a requirement."""
    span = plugin.sdk
    if span and version_order(span.max_version) >= version_order(OLDEST):
        return f"{SDK}>={max(span.min_version, OLDEST, key=version_order)},<={span.max_version}"
    if span:
        why = f"ends before {OLDEST}, the oldest that hmapdev can host, so a newer is used"
        report.warning("sdk-range", why, file=FILE, field="sdk")
    return f"{SDK}>={OLDEST},<3"


def of_its_time(plugin: PluginSummary, facts: Collection[Fact]) -> str | None:
    """The newest that a plugin was written for, if its host range has ended."""
    if not (plugin.host and plugin.sdk):
        return None
    last_host, oldest = map(version_order, (plugin.host.max_version, plugin.sdk.min_version))
    is_for_previews = last_host <= version_order("1.0.0") and oldest <= version_order(OLDEST)
    if is_for_previews and _predates_2_5(plugin, facts):
        return OLDEST
    has_ended = last_host < version_order("1.2.0")
    return _BEFORE_1_2 if has_ended and oldest <= version_order(_BEFORE_1_2) else None


def _predates_2_5(plugin: PluginSummary, facts: Collection[Fact]) -> bool:
    """2.5 gave this call a method, and its result another shape. 1.0.0's previews had 2.4."""
    is_by_name = any((fact.kind, fact.text) == ("by-name", "message.get_by_id") for fact in facts)
    return is_by_name and not any(name.startswith(_AFTER_2_4) for name in plugin.capabilities)


def held_to(release: str | None, requirements: Iterable[str], report: Report) -> list[str]:
    """The author's requirements, and a limit for the SDK unless they ask for another release."""
    kept = []
    for each in requirements:
        if package_name(each) == "maibot-sdk":
            why = f"maibot-sdk is taken to mean {SDK}, which the bundle has"
            report.warning("dependency-skipped", why, hint="Remove that requirement.")
            continue
        if release and package_name(each) == SDK and not _admits(each, release):
            release = None
        kept.append(each)
    return [*kept, f"{SDK}<={release}"] if release else kept


def _admits(requirement: str, release: str) -> bool:
    from packaging.requirements import Requirement

    parsed = Requirement(requirement)
    return not parsed.url and release in parsed.specifier
