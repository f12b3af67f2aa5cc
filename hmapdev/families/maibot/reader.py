"""Read _manifest.json by MaiBot's rules, reporting every one that it breaks."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from hmapdev.base.documents import is_plain_utf8
from hmapdev.base.errors import HmapError
from hmapdev.base.validation import Model
from hmapdev.base.versions import version_order
from hmapdev.families.maibot import model
from hmapdev.families.maibot.model import FILE
from hmapdev.project.fields import UNKNOWN_KEY, Fields
from hmapdev.project.manifest import read_object
from hmapdev.project.packages import package_name
from hmapdev.project.problems import Report

# The release whose behaviour the adapter follows.
HOST_VERSION = "1.3.15"


class PluginSummary(NamedTuple):
    """What a build needs of the manifest."""

    id: str
    version: str
    title: str
    description: str
    author: str
    author_url: str
    license: str
    repository: str
    sdk: model.Range | None
    host: model.Range | None
    capabilities: list[str]
    packages: list[str]
    # A version specifier for each plugin's id.
    plugins: dict[str, str]


def read_plugin(root: Path, report: Report) -> PluginSummary:
    document = _trimmed(read_object(root, FILE))
    if document.get("manifest_version") == 1:
        raise HmapError(
            "this is a version 1 plugin, which imports MaiBot's own code",
            file=FILE,
            hint="MaiBot 1.0 and later refuse it too. Port it to maibot-plugin-sdk: "
            "`hmapdev init NAME --template maibot` shows the form.",
        )
    if not is_plain_utf8((root / FILE).read_bytes()):
        why, hint = "MaiBot cannot read a BOM or UTF-16", "Save the file as plain UTF-8."
        report.warning(UNKNOWN_KEY, why, file=FILE, hint=hint)
    fields = Fields(FILE, "MaiBot", report)
    values = fields.usable(document, model.Plugin)

    def part(key: str, kind: type[Model]) -> Model | None:
        return None if values.get(key) is None else fields.one(values[key], kind, key)

    author, urls = part("author", model.Author), part("urls", model.Urls)
    sdk = _ordered(part("sdk", model.Range), "sdk", fields)
    host = _ordered(part("host_application", model.Range), "host_application", fields)
    _check_host(host, report)
    _check_locales(part("i18n", model.Locales), fields)
    _check_icon(part("display", model.Display), fields)
    providers = fields.each(values.get("llm_providers", ()), model.Provider, "llm_providers")
    fields.require_unique([each.client_type for _, each in providers], "llm_providers")
    packages, plugins = _dependencies(values, fields)
    return PluginSummary(
        id=values.get("id", "unnamed.plugin"),
        version=values.get("version", "0.0.0"),
        title=values.get("name", ""),
        description=values.get("description", ""),
        author=author.name if author else "",
        author_url=author.url if author else "",
        license=values.get("license", ""),
        repository=urls.repository if urls else "",
        sdk=sdk,
        host=host,
        capabilities=sorted(set(values.get("capabilities", ()))),
        packages=packages,
        plugins=plugins,
    )


def _trimmed(value: Any, depth: int = 0) -> Any:
    if isinstance(value, dict) and depth < 4:
        return {key: _trimmed(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list) and depth < 4:
        return [_trimmed(item, depth + 1) for item in value]
    return value.strip() if isinstance(value, str) else value


def _ordered(span: model.Range | None, field: str, fields: Fields) -> model.Range | None:
    if span and version_order(span.min_version) > version_order(span.max_version):
        fields.refuse(field, "min_version is above max_version")
        return None
    return span


def _check_host(span: model.Range | None, report: Report) -> None:
    host = version_order(HOST_VERSION)
    if span and not version_order(span.min_version) <= host <= version_order(span.max_version):
        why = f"does not include MaiBot {HOST_VERSION}, which hmapdev follows"
        pin, hint = '"dependencies": ["maibot-plugin-sdk==2.4.0"]', ""
        if version_order(span.max_version) < host:
            hint = f"If a call fails on the SDK that it gets, pin another in plg.json: {pin}"
        report.warning("host-range", why, file=FILE, field="host_application", hint=hint)


def _check_locales(locales: model.Locales | None, fields: Fields) -> None:
    if not locales or not locales.supported_locales:
        return
    if locales.default_locale not in locales.supported_locales:
        fields.refuse("i18n.supported_locales", f"lacks the default, {locales.default_locale}")


def _check_icon(display: model.Display | None, fields: Fields) -> None:
    if display and display.icon is not None:
        icon = fields.one(display.icon, model.Icon, "display.icon")
        rules = {"lucide": model.ICON_NAME, "local": model.ICON_FILE}
        if icon and not re.match(rules.get(icon.type, ""), icon.value):
            hint = (
                "A lucide name is letters, digits, _ and -. A local one is an image in the folder."
            )
            fields.refuse("display.icon.value", "has the wrong form", hint)


def _dependencies(values: dict[str, Any], fields: Fields) -> tuple[list[str], dict[str, str]]:
    packages, plugins, names = [], {}, []
    for index, item in enumerate(values.get("dependencies", ())):
        place = f"dependencies[{index}]"
        if isinstance(item, dict) and item.get("type") == "plugin":
            plugin = fields.one(item, model.PluginDependency, place)
            if plugin and plugin.id == values.get("id"):
                fields.refuse(place, "is the plugin itself")
            elif plugin and _is_specifier(plugin.version_spec, place, fields):
                plugins[plugin.id] = plugin.version_spec
                names.append(f"the plugin {plugin.id}")
        elif (package := fields.one(item, model.PackageDependency, place)) and _is_specifier(
            package.version_spec, place, fields
        ):
            packages.append(package.name + package.version_spec)
            names.append(package_name(package.name))
    fields.require_unique(names, "dependencies")
    return packages, plugins


def _is_specifier(text: str, place: str, fields: Fields) -> bool:
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    try:
        SpecifierSet(text)
    except InvalidSpecifier:
        fields.refuse(f"{place}.version_spec", "is not a version specifier", "Such as >=1.0.")
        return False
    return True
