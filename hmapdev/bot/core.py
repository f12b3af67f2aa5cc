"""The bot's core, put together on a runtime. Each part is made from those above it."""

from hmapdev.bot.config import with_bot_keys
from hmapdev.bot.history.media import MediaCache
from hmapdev.bot.history.store import History
from hmapdev.bot.history.traffic import Traffic
from hmapdev.bot.inbound import persona
from hmapdev.bot.inbound.brakes import Brakes
from hmapdev.bot.inbound.builtin import BuiltinCommands
from hmapdev.bot.inbound.commands import Commands
from hmapdev.bot.inbound.inbox import Inbox
from hmapdev.bot.inbound.listeners import Listeners
from hmapdev.bot.inbound.lookups import Lookups
from hmapdev.bot.inbound.moderation import Moderation
from hmapdev.bot.inbound.reading import Reading
from hmapdev.bot.inbound.scene import Scene
from hmapdev.bot.inbound.sessions import SessionHandler
from hmapdev.bot.inbound.spending import Spending
from hmapdev.bot.inbound.stock_replies import StockReplies
from hmapdev.bot.inbound.talk import Talk
from hmapdev.bot.inbound.triggers import Triggers
from hmapdev.bot.links.accounts import Accounts
from hmapdev.bot.links.gateways import Gateways
from hmapdev.bot.links.habits import Habits
from hmapdev.bot.links.routing import Links
from hmapdev.bot.links.simulated.chat import SimulatedChat
from hmapdev.bot.links.simulated.pictures import Pictures
from hmapdev.bot.links.simulated.transcript import Transcript
from hmapdev.bot.messages import trace
from hmapdev.bot.messages.requests import OpenRequests
from hmapdev.bot.outbound.access_lookups import AccessLookups
from hmapdev.bot.outbound.channel import QQChannel
from hmapdev.bot.outbound.outbox import Outbox
from hmapdev.bot.outbound.pacing import Pacer
from hmapdev.bot.outbound.replier import Replier
from hmapdev.bot.outbound.schedules import Scheduler
from hmapdev.bot.pipeline import Pipeline
from hmapdev.bot.plugins.directory import Directory
from hmapdev.bot.plugins.hooks import Hooks
from hmapdev.bot.plugins.hosting import Hosting
from hmapdev.bot.plugins.invoker import Invoker
from hmapdev.bot.plugins.metrics import Metrics
from hmapdev.bot.plugins.services import Services
from hmapdev.bot.plugins.sessions import Sessions
from hmapdev.bot.plugins.state import SharedState
from hmapdev.bot.rules.access import Access
from hmapdev.bot.rules.admins import Admins
from hmapdev.bot.rules.editing import AccessEditor
from hmapdev.bot.rules.guard import Guard
from hmapdev.bot.rules.mutes import Mutes
from hmapdev.runtime.core import Runtime
from hmapdev.runtime.process.plugin import STOP_SECONDS
from hmapdev.runtime.tasks import Tasks
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json


class Bot:
    def __init__(self, runtime: Runtime) -> None:
        journal, supervisor = runtime.journal, runtime.supervisor
        self.settings = settings = with_bot_keys(runtime.settings)
        self.runtime = runtime
        self.pipeline = pipeline = Pipeline()
        self.tasks = tasks = Tasks()
        self.metrics = metrics = Metrics()
        # Headers by which a QQ client can ask for the actions in the response to its event.
        self.response_mode_headers: list[str] = []
        requests: OpenRequests = {}

        self.admins = admins = Admins(settings)
        self.access = access = Access(settings, admins, journal)
        self.access_editor = editor = AccessEditor(runtime.home, settings)
        self.mutes = mutes = Mutes()
        self.guard = guard = Guard(settings, requests, journal)

        self.directory = directory = Directory(supervisor)
        self.sessions = sessions = Sessions()
        state = SharedState(settings, runtime.agent.models, directory, self._shared, journal)
        self.invoker = invoker = Invoker(state, access, metrics)
        self.services = Services(directory, invoker, state, guard, requests)
        self.hooks = Hooks(directory, invoker, tasks, journal)

        self.habits = habits = Habits(journal, metrics)
        self.inbox = inbox = Inbox(
            pipeline, settings, admins, access, sessions, requests, metrics, habits, tasks
        )
        self.links = links = Links(settings, runtime.clients, metrics)
        gateways = Gateways(directory, invoker, guard, inbox)
        self.accounts = accounts = Accounts(links, gateways, runtime.database)
        self.transcript = transcript = Transcript(settings, journal)
        self.pictures = pictures = Pictures(transcript, runtime.layers)
        self.chat = SimulatedChat(inbox, admins, transcript, pictures, journal)

        self.outbox = outbox = Outbox(
            pipeline,
            supervisor,
            guard,
            accounts,
            links,
            gateways,
            transcript,
            requests,
            tasks,
        )
        self.replier = replier = Replier(directory, invoker, outbox, journal)
        self.qq_channel = QQChannel(runtime, outbox, replier, tasks)
        self.scheduler = Scheduler(
            settings, access, directory, replier, outbox, requests, tasks, journal
        )

        self.triggers = triggers = Triggers(directory, replier, settings, journal)
        spending = Spending(runtime.agent.models, directory, replier, requests)
        self.media = media = MediaCache(runtime.clients)
        self.history = history = History(pipeline, runtime.database, media)
        self.traffic = traffic = Traffic(runtime.database, runtime.usage)
        lookups = Lookups(history, accounts, transcript)
        scene = Scene(settings, lookups, media)
        self.talk = talk = Talk(
            pipeline, runtime, settings, access, directory, mutes, invoker, replier, spending, scene
        )
        triggers.builtins = BuiltinCommands(
            runtime, settings, directory, triggers, mutes, talk
        ).all()
        triggers.builtins += Moderation(access, editor, admins, directory, journal).all()
        commands = Commands(pipeline, triggers, guard, replier, metrics, journal)
        listeners = Listeners(directory, invoker, replier, tasks)
        brakes = Brakes(settings, replier, journal)
        stock = StockReplies(settings, triggers, replier)

        pipeline.rules += [accounts.refuses_own, access.refuses_event]
        pipeline.observers += [
            accounts.observe,
            traffic.observe,
            spending.observe,
            listeners.show_to_observers,
        ]
        pipeline.brakes.append(brakes.answer)
        pipeline.session.append(SessionHandler(sessions, directory, commands, replier).offer)
        pipeline.commands.append(commands.offer_to_commands)
        pipeline.listeners += [commands.offer_to_patterns, listeners.offer_message]
        pipeline.small_talk += [stock.to_unknown_command, self.talk.offer, stock.to_bare_name]
        pipeline.notices.append(listeners.announce)
        pipeline.send_rules += [
            access.refuses_action,
            AccessLookups(access, accounts).refuses_action,
            brakes.refuses_action,
        ]
        pipeline.pace.append(Pacer(settings, links, journal).pace)

        hosting = Hosting(runtime)
        runtime.methods.add(hosting, self.services, sessions, state, mutes, gateways, outbox)
        runtime.methods.add(Reading(settings, access, admins, history, lookups, media), spending)
        runtime.methods.authorize = guard.require_for_method
        runtime.agent.briefing = lambda _: persona.introduction(settings.config)
        runtime.agent.context.observers.append(trace.observe_turn)
        supervisor.watchers.append(directory.refresh)
        supervisor.call_watchers.append(state.catch_up)
        supervisor.status_sources.append(self._status)
        supervisor.warning_sources.append(habits.logins.warnings)
        settings.watchers.append(directory.refresh)
        directory.watchers += [
            lambda: history.keep(bool(directory.history_readers or settings.config.chat_context)),
            triggers.refresh,
            gateways.refresh,
            accounts.refresh,
            self.scheduler.refresh,
        ]
        outbox.counters.append(traffic.count_sent)
        links.watchers += [state.changed, accounts.refresh]
        pictures.watchers.append(state.changed)
        admins.watchers.append(state.changed)
        mutes.watchers.append(state.mutes_changed)

    async def stop(self) -> None:
        self.scheduler.stop()
        await self.tasks.wait(STOP_SECONDS)
        await self.tasks.cancel()
        self.traffic.store()

    def _shared(self) -> x.State:
        return x.State(
            catalog=self.triggers.catalog(),
            mutes=self.mutes.ends(),
            admins=self.admins.names(),
            accounts=[*self.accounts.connected(), *self.transcript.accounts()],
            pictures=self.pictures.prefixes[:],
        )

    def _status(self, plugin: str) -> Json:
        return {
            "grants": self.settings.config.grants.get(plugin, []),
            "wanted_grants": self.guard.wanted(plugin),
            "refused": self.guard.refusals(plugin),
            "trigger_problems": self.triggers.problems(plugin),
        }
