from core.plugin_base import segments


async def handle(command, args, event, context):
    return segments(args or "用法: /echo <内容>")
