"""Add the console to the management API."""

from aiohttp import web

from hmapdev.console.index_routes import IndexRoutes
from hmapdev.workbench.bench import Workbench


def mount(bench: Workbench, app: web.Application) -> None:
    app.add_routes(IndexRoutes(bench.runtime).routes())
