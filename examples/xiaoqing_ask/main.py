from core.plugin_base import bounded_external_text, segments
from core.public_errors import public_error_response


async def handle(command, args, event, context):
    if not args:
        return segments("用法: /ask <问题>")
    messages = [
        {"role": "system", "content": "用一两句话回答。"},
        {"role": "user", "content": args},
    ]
    try:
        result = await context.capabilities.ai.complete("answer", messages, max_tokens=300)
    except Exception as error:
        return public_error_response(context, error, logger=context.logger, component="ask")
    return segments(bounded_external_text(result.content, max_chars=500, max_bytes=2000))
