"""The bot, put together on a runtime. Each part is made from parts that stand above it."""

from hmapdev.bot import persona, trace
from hmapdev.bot.admins import Admins
from hmapdev.bot.channel import QQChannel
from hmapdev.bot.commands import Commands
from hmapdev.bot.directory import Directory
from hmapdev.bot.dispatcher import Dispatcher
from hmapdev.bot.grants import Grants
from hmapdev.bot.hooks import Hooks
from hmapdev.bot.hosting import Hosting
from hmapdev.bot.inbox import Inbox
from hmapdev.bot.invoker import Invoker
from hmapdev.bot.links import Links
from hmapdev.bot.maibot.actions import Actions
from hmapdev.bot.maibot.facilities import Facilities
from hmapdev.bot.maibot.interceptor import HookInterceptor
from hmapdev.bot.maibot.steering import Initiative
from hmapdev.bot.metrics import Metrics
from hmapdev.bot.mutes import Mutes
from hmapdev.bot.outbox import Outbox
from hmapdev.bot.replier import Replier
from hmapdev.bot.requests import OpenRequests
from hmapdev.bot.schedules import Scheduler
from hmapdev.bot.sessions import Sessions
from hmapdev.bot.simulator import Simulator
from hmapdev.bot.state import SharedState
from hmapdev.bot.switchboard import Switchboard
from hmapdev.bot.talk import Talk
from hmapdev.bot.transcript import Transcript
from hmapdev.bot.xiaoqing import replies
from hmapdev.bot.xiaoqing.builtin import CoreCommands
from hmapdev.bot.xiaoqing.responder import SmallTalk
from hmapdev.bot.xiaoqing.secret_admin import SecretAdmin
from hmapdev.bot.xiaoqing.services import Overview, SendObservers
from hmapdev.runtime.core import Runtime
from hmapdev.runtime.process.plugin import STOP_SECONDS
from hmapdev.runtime.tasks import Tasks


class Bot:
    def __init__(self, runtime: Runtime) -> None:
        settings, journal, supervisor = runtime.settings, runtime.journal, runtime.supervisor
        self.tasks = tasks = Tasks()
        self.admins = admins = Admins(settings)
        self.mutes = mutes = Mutes()
        self.metrics = metrics = Metrics()
        self.sessions = sessions = Sessions()
        self.links = links = Links(settings, runtime.clients)
        self.transcript = transcript = Transcript()
        self.directory = directory = Directory(supervisor)
        grants = Grants(settings)
        requests: OpenRequests = {}
        state = SharedState(settings, runtime.mind.models, directory, mutes, journal)
        invoker = Invoker(state)
        switchboard = Switchboard(directory, invoker, state, requests)
        self.hooks = Hooks(directory, invoker, tasks, journal)

        facilities = Facilities(runtime, directory, admins, links, switchboard)
        interceptor = HookInterceptor(self.hooks, facilities, journal)
        self.outbox = outbox = Outbox(
            supervisor,
            grants,
            directory,
            invoker,
            links,
            transcript,
            requests,
            interceptor,
            journal,
        )
        replier = Replier(directory, invoker, outbox, journal, replies.PHRASES)
        self.qq_channel = QQChannel(outbox, replier, tasks)
        self.talk = talk = Talk(runtime, directory, mutes, invoker, replier, interceptor)
        initiative = Initiative(talk, runtime.mind.models, tasks, journal)
        switchboard.offer(Actions(outbox), initiative)
        responder = SmallTalk(settings, directory, mutes, replier, talk)
        for builtin in CoreCommands(runtime, directory, mutes).all():
            directory.add_builtin(builtin)
        secret_admin = SecretAdmin(runtime.home, settings, grants, requests)
        switchboard.offer(Overview(metrics, sessions), secret_admin)
        outbox.watchers.append(SendObservers(directory, invoker, tasks, journal).tell)
        # The header by which a QQ client can ask for the actions in the response.
        self.response_mode_header = replies.RESPONSE_MODE_HEADER

        commands = Commands(directory, invoker, replier, interceptor, metrics, journal)
        dispatcher = Dispatcher(
            settings, directory, sessions, commands, invoker, replier, responder
        )
        self.inbox = Inbox(settings, admins, requests, interceptor, dispatcher, tasks, journal)
        self.simulator = Simulator(self.inbox, admins, transcript, journal)
        self.scheduler = Scheduler(settings, directory, invoker, outbox, requests, tasks, journal)

        hosting = Hosting(runtime, directory, requests)
        runtime.methods.add(hosting, switchboard, sessions, state, mutes, self.inbox, outbox)
        runtime.mind.agent.briefing = lambda _: persona.introduction(settings.config)
        runtime.mind.agent.world.observers.append(trace.observe_turn)
        supervisor.watchers.append(directory.refresh)
        supervisor.call_watchers.append(state.catch_up)
        directory.watchers += [facilities.start_if_wanted, self.scheduler.refresh, state.changed]
        settings.watchers.append(directory.refresh)
        mutes.watchers.append(state.mutes_changed)

    async def stop(self) -> None:
        self.scheduler.stop()
        await self.tasks.wait(STOP_SECONDS)
        await self.tasks.cancel()
