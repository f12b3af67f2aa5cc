"""Check a project and write its bundles. `build`, `check` and local runs all come through here."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import NamedTuple

from hmapdev.base.files import locked
from hmapdev.base.platforms import host_platform
from hmapdev.base.progress import Progress
from hmapdev.build import outdir, targets, unpacked
from hmapdev.build.builder import Builder, Output
from hmapdev.build.source import write_source
from hmapdev.bundle import rules
from hmapdev.bundle.entries import Entry
from hmapdev.bundle.filelist import Record
from hmapdev.bundle.manifest import MANIFEST
from hmapdev.bundle.violations import BundleError, Violation
from hmapdev.bundle.writer import Plan, Writer
from hmapdev.project.built_ins import check_name
from hmapdev.project.files import BUILD_FOLDER
from hmapdev.project.ignore import RAW_FOLDER
from hmapdev.project.manifest import PLG_JSON, read_settings
from hmapdev.project.model import Project
from hmapdev.project.problems import Report
from hmapdev.project.withdrawn import report_withdrawn

_OVERHEAD_PER_FILE = 512  # Generous for two ZIP headers and a line of the file list.


class Prepared(NamedTuple):
    outputs: list[Output]
    source: list[Entry] | None
    """The files of the `source` target, if it is wanted."""


class Built(NamedTuple):
    target: str
    path: Path
    size: int
    sha256: str
    needs: str = ""
    """Of its host, in words."""


def prepare(builder: Builder) -> Prepared:
    """Run every check and gather every file. What is wrong goes into the builder's report."""
    project, options, report = builder.project, builder.options, builder.report
    wanted = targets.choose(
        options.targets,
        project.manifest.targets,
        merged=project.manifest.bundle if options.bundle is None else options.bundle,
        supported=builder.targets,
        report=report,
    )
    outputs: list[Output] = []
    with report.catching("build"):
        outputs = builder.outputs(wanted)
    approved = list(builder.approved_files())
    outputs = [output._replace(approved=approved) for output in outputs]
    source = builder.own_entries(project.manifest.name) if wanted.source else None
    prepared = Prepared(outputs, source)
    if project.manifest.rawfiles:
        prepared = _with_rawfiles(prepared, builder, wanted)
    _check_contents(prepared, report)
    _check_on_demand(project)
    if outputs:
        check_name(project.manifest.name, report)
    return prepared


def _with_rawfiles(prepared: Prepared, builder: Builder, wanted: targets.Targets) -> Prepared:
    from hmapdev.build.rawfiles import RawFiles

    declared, outputs = RawFiles(builder.project, builder.options), []
    for output in prepared.outputs:
        platforms = wanted.groups.get(output.target, wanted.platforms)
        chosen = declared.choose(platforms)
        approved = [builder.place_of(f"{RAW_FOLDER}/{name}") for name in chosen.approved]
        outputs.append(
            output._replace(
                entries=declared.merged(output.entries, chosen.entries, builder.code_root),
                platforms=output.platforms if chosen.is_portable else platforms,
                approved=[*output.approved, *approved],
            )
        )
    source = prepared.source
    if source is not None:
        source = declared.merged(source, declared.choose(()).entries, builder.project.manifest.name)
    return Prepared(outputs, source)


def _check_contents(prepared: Prepared, report: Report) -> None:
    outputs, source = prepared
    # Targets often share one list of files.
    for output in {id(output.entries): output for output in outputs}.values():
        entries = [*output.entries, *([output.launcher("")] if output.launcher else [])]
        manifest = next((entry.read() for entry in entries if entry.name == MANIFEST), None)
        record(rules.content_violations([entry.name for entry in entries], manifest), report)
    record(rules.name_violations([entry.name for entry in source or ()]), report)


def _check_on_demand(project: Project) -> None:
    """A stopped plugin has no tools, so only a skill can tell the agent to start it."""
    if project.manifest.auto_start or read_settings(project.root).get("auto_start") is not False:
        return
    if not any(PurePosixPath(f"/{name}").match("/skill/*/SKILL.md") for name in project.files):
        why = "is false, and no skill tells the agent of the plugin"
        hint = "Add skill/NAME/SKILL.md, unless you will start it by hand."
        project.report.warning("skill-missing", why, file=PLG_JSON, field="auto_start", hint=hint)


def record(violations: Iterable[Violation], report: Report) -> None:
    for code, file, message, hint in violations:
        report.error(code, message, file=file, hint=hint)


def build(builder: Builder, progress: Progress | None = None) -> list[Built]:
    """Write the bundles and their checksums, and bring `build/` up to date."""
    project, options, report = builder.project, builder.options, builder.report
    prepared = prepare(builder)
    outputs = prepared.outputs
    if report.errors:
        _check_sizes(builder, outputs)
    report.stop_on_errors()
    destination = outdir.locate(project, options.outdir)
    writer = Writer(project.root, progress, large=builder.is_large)
    with _reporting(report):
        plans = [plan(output, project, destination, writer) for output in outputs]
    host = host_platform()
    runnable = (
        planned
        for planned, output in zip(plans, outputs, strict=True)
        if not output.platforms or host in output.platforms
    )
    local = next(runnable, None)
    unpacked.require_room(project.root, local.entries if local else ())
    destination.mkdir(parents=True, exist_ok=True)
    with locked(destination), _reporting(report):
        outdir.remove_drafts(destination, project.manifest.name)
        names, written = [output.target for output in outputs], writer.write_all(plans)
        if prepared.source is not None:
            names.append(targets.SOURCE)
            path = destination / targets.file_name(project.manifest.name, targets.SOURCE)
            written.append(write_source(path, prepared.source))
        outdir.update_sums(destination, {file.path.name: file.sha256 for file in written})
    if local:
        unpacked.sync(project.root, local.entries, writer.digests(local.entries), local.record)
    elif plans:
        unpacked.remove(project.root)
    needs = {output.target: str(output.needs) for output in outputs}
    files = zip(names, written, strict=True)
    return [Built(name, *file, needs.get(name, "")) for name, file in files]


def check(builder: Builder) -> None:
    """Report all that `build` would, and write nothing into the project."""
    builder.options = builder.options._replace(checking=True)
    report_withdrawn(builder.project.files, builder.report)
    _check_sizes(builder, prepare(builder).outputs)


def clean(project: Project, chosen_outdir: Path | None) -> list[Path]:
    """Delete what builds wrote, and return where it was."""
    removed = outdir.clean(outdir.locate(project, chosen_outdir), project.manifest.name)
    return [*removed, project.root / BUILD_FOLDER] if unpacked.remove(project.root) else removed


def plan(output: Output, project: Project, folder: Path, writer: Writer) -> Plan:
    entries: Sequence[Entry] = output.entries
    if output.launcher:
        entries = [*entries, output.launcher(writer.digest(entries))]
    sdk_digest = writer.digest(output.sdk_files) if output.sdk_files else ""
    path = folder / targets.file_name(project.manifest.name, output.target)
    built = Record(tuple(map(str, output.platforms)), sdk_digest, approved=tuple(output.approved))
    return Plan(path, entries, built)


@contextmanager
def _reporting(report: Report) -> Iterator[None]:
    try:
        yield
    except BundleError as error:
        record(error.violations, report)
    report.stop_on_errors()


def _check_sizes(builder: Builder, outputs: Iterable[Output]) -> None:
    """Only compression can tell whether a large bundle fits, so such a one is written out."""
    project = builder.project
    for output in outputs:
        size = sum(entry.size() + _OVERHEAD_PER_FILE for entry in output.entries)
        if size > rules.size_limit(builder.is_large):
            writer = Writer(project.root, large=builder.is_large)
            sound = [entry for entry in output.entries if not rules.name_violations([entry.name])]
            try:
                with TemporaryDirectory() as scratch:
                    trial = output._replace(entries=sound)
                    writer.write_all([plan(trial, project, Path(scratch), writer)])
            except BundleError as error:
                record(error.violations, project.report)
