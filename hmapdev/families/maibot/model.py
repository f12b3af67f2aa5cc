"""The objects in _manifest.json. Nested ones stay plain here, so that each is judged by itself."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

FILE = "_manifest.json"

Id = Annotated[
    str,
    Meta(
        pattern=r"^[A-Za-z0-9_]+([.-][A-Za-z0-9_]+)+\Z",
        description="Two or more ASCII words joined by '.' or '-', as in com.example.weather.",
    ),
]
Version = Annotated[
    str, Meta(pattern=r"^[0-9]{1,9}\.[0-9]{1,9}\.[0-9]{1,9}\Z", description="Such as 1.0.0.")
]
Text = Annotated[str, Meta(min_length=1, description="Give some text.")]
Url = Annotated[str, Meta(pattern=r"^https?://", description="An http:// or https:// address.")]
Object = dict[str, Any]

ICON_NAME = r"^[A-Za-z0-9_-]+\Z"
ICON_FILE = r"(?i)^(?!/)(?!(.*/)?\.\./).+\.(jpe?g|png|svg|webp)\Z"


class Plugin(Struct, kw_only=True):
    manifest_version: Literal[2]
    id: Id
    version: Version
    name: Text
    description: Text
    license: Text
    author: Object
    urls: Object
    host_application: Object
    sdk: Object
    capabilities: list[Text]
    i18n: Object
    dependencies: list[Any] = []
    llm_providers: list[Any] = []
    plugin_type: str = "extension"
    type: str = "extension"
    display: Object | None = None
    changelog: (
        Annotated[
            str,
            Meta(
                pattern=r"^https?://|^(?!/)(?!(.*/)?\.\./).+\.md\Z",
                description="An address, or the relative path of a .md file.",
            ),
        ]
        | None
    ) = None


class Author(Struct):
    name: Text
    url: Url


class Urls(Struct):
    repository: Url
    homepage: Url | None = None
    documentation: Url | None = None
    issues: Url | None = None


class Range(Struct):
    min_version: Version
    max_version: Version


class Locales(Struct):
    default_locale: Text
    locales_path: Text | None = None
    supported_locales: list[Text] = []


class PluginDependency(Struct):
    type: Literal["plugin"]
    id: Id
    version_spec: Text


class PackageDependency(Struct):
    type: Annotated[Literal["python_package"], Meta(description='"python_package" or "plugin".')]
    name: Annotated[str, Meta(pattern=r"^[A-Za-z0-9][\w.-]*\Z", description="A package's name.")]
    version_spec: Text


class Provider(Struct):
    client_type: Text
    name: str = ""
    description: str = ""
    version: str = ""


class Display(Struct):
    icon: Object | None = None


class Icon(Struct):
    type: Literal["lucide", "emoji", "local"]
    value: Text
    fallback: Annotated[str, Meta(pattern=ICON_NAME, description="An icon's name.")] | None = None
    background: (
        Annotated[str, Meta(pattern=r"^#[0-9A-Fa-f]{6}\Z", description="Such as #RRGGBB.")] | None
    ) = None
