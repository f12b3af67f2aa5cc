"""Needs examples.scores: `hmapdev say examples/maibot_dice /roll --with examples/maibot_scores`."""

import random

from maibot_sdk import API, Command, MaiBotPlugin


class Dice(MaiBotPlugin):
    async def on_load(self):
        pass

    async def on_unload(self):
        pass

    async def on_config_update(self, scope, config_data, version):
        pass

    @API("roll", public=True)
    async def roll(self, sides=6):
        return random.randint(1, sides)

    @Command("roll", description="掷骰子", pattern=r"^/roll$")
    async def roll_for_points(self, stream_id, user_id, **kwargs):
        points = await self.roll()
        total = await self.ctx.api.call("examples.scores.add", user_id=user_id, points=points)
        await self.ctx.send.text(f"掷出 {points}，共 {total} 分", stream_id)
        return True, "", True


def create_plugin():
    return Dice()
