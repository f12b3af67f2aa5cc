"""`ctx.llm`. MaiBot's task names are the runtime's routes."""

import asyncio
from typing import Any

from homeagent import PluginError
from homeagent.wire import extensions as x
from homeagent.wire import frames
from homeagent.wire.frames import Json
from homeagent_maibot.host import MaiBotHost, plain
from homeagent_maibot.proxies.registry import capability

_TOKENS = ("prompt_tokens", "completion_tokens", "total_tokens")
_AT_ONCE = 4


def _call(given: Json, body: Json) -> x.ModelCall:
    call = x.ModelCall(route=given.get("task_name") or given.get("model") or "default", body=body)
    if given.get("model_name"):
        call["pinned_model"] = given["model_name"]
    return call


@capability("llm.generate")
@capability("llm.generate_with_tools")
async def generate(host: MaiBotHost, prompt: Any, **given: Any) -> Json:
    prompt, given = plain(prompt), plain(given)
    messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
    body = {"messages": list(map(_for_the_provider, messages))}
    body |= {key: given[key] for key in ("temperature", "max_tokens") if key in given}
    if given.get("tools"):
        body["tools"] = list(map(_definition, given["tools"]))
    call = _call(given, body)
    call["or_default"], call["modalities"] = True, given.get("modalities", [])
    answer = await host.chat.call(x.CALL_MODEL, call)
    message, usage = answer["response"]["choices"][0]["message"], answer["response"].get("usage")
    return {key: (usage or {}).get(key, 0) for key in _TOKENS} | {
        "response": message.get("content") or "",
        "reasoning": message.get("reasoning_content") or "",
        "model_name": answer["model"],
        "tool_calls": list(map(_tool_call, message.get("tool_calls") or ())),
    }


def _for_the_provider(message: Json) -> Json:
    """A plugin may pass back the tool calls that it was given, whose arguments are a dict."""
    calls = []
    for call in message.get("tool_calls") or ():
        given = call["function"].get("arguments", {})
        text = given if isinstance(given, str) else frames.dumps(given).decode()
        calls.append(
            call | {"type": "function", "function": call["function"] | {"arguments": text}}
        )
    return message | {"tool_calls": calls} if calls else message


def _definition(tool: Json) -> Json:
    """Takes OpenAI's form, and the one that `ctx.tool` gives."""
    tool = tool.get("function") or tool.get("definition") or tool
    schema = tool.get("parameters_schema") or tool.get("parameters") or {"type": "object"}
    function = {"name": tool["name"], "description": tool.get("description", "")}
    return {"type": "function", "function": function | {"parameters": schema}}


def _tool_call(call: Json) -> Json:
    function = call["function"]
    try:
        arguments = frames.loads((function.get("arguments") or "{}").encode())
    except ValueError:
        raise PluginError(f"the model's arguments for {function['name']} are not JSON") from None
    return {"id": call.get("id"), "function": {"name": function["name"], "arguments": arguments}}


@capability("llm.embed")
async def embed(
    host: MaiBotHost, text: str = "", texts: list[str] | None = None, **given: Any
) -> Json:
    places = asyncio.Semaphore(given.get("max_concurrent") or _AT_ONCE)

    async def one(each: str) -> Json:
        call = _call(given, {"input": each})
        call["kind"] = "embedding"
        async with places:
            answer = await host.chat.call(x.CALL_MODEL, call)
        vector = answer["response"]["data"][0]["embedding"]
        return {"embedding": vector, "model_name": answer["model"]}

    return await one(text) if texts is None else {"results": await asyncio.gather(*map(one, texts))}


@capability("llm.transcribe_audio")
async def transcribe(host: MaiBotHost, **given: Any) -> Json:
    if not (audio := given.get("audio_base64") or given.get("voice_base64")):
        raise PluginError("there is no audio")
    call = _call(given, {"file": audio})
    call["kind"] = "transcription"
    text = (await host.chat.call(x.CALL_MODEL, call))["response"]["text"]
    return {"text": text, "content": text}


@capability("llm.get_available_models", "models")
async def routes(host: MaiBotHost) -> list[str]:
    host.chat.require_runtime("a model")
    return list(host.chat.state["routes"])
