import random

from core.args import parse_int
from core.plugin_base import segments


async def handle(command, args, event, context):
    highest = int(context.get_config("highest") or 100)
    await context.create_session({"answer": random.randint(1, highest), "tries": 0})
    return segments(f"我想好了 1 到 {highest} 之间的一个整数，猜吧！发送“退出”结束。")


async def handle_session(text, event, context, session):
    guess = parse_int(text)
    if guess is None:
        return segments("请发送一个整数。")
    session.set("tries", session["tries"] + 1)
    if guess != session["answer"]:
        return segments("大了" if guess > session["answer"] else "小了")
    await context.end_session()
    return segments(f"猜对了！一共 {session['tries']} 次。")
