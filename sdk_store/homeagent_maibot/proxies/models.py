"""`ctx.llm`. MaiBot's task names are the runtime's routes."""

import asyncio
from typing import Any

from homeagent import KernelError, PluginError
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json
from homeagent_maibot.host import MaiBotHost, log, plain
from homeagent_maibot.items import as_block, calls_of, encoded_call, parsed_call
from homeagent_maibot.proxies.registry import capability

_TASKS = (
    *("embedding", "emoji", "fast_model", "image_embedding", "learner", "memory"),
    *("planner", "replyer", "utils", "vlm", "voice"),
)
_TOKENS = (
    *("prompt_tokens", "completion_tokens", "total_tokens"),
    *("prompt_cache_hit_tokens", "prompt_cache_miss_tokens"),
)
_ROUTING = "task_name model model_name"
_AT_ONCE = 4


def _call(host: MaiBotHost, given: Json, body: Json, default_task: str) -> x.ModelCall:
    """`model` is a task if there is one of that name, and else a model."""
    routes = host.chat.state.get("routes", {})
    task, model = given.get("task_name"), given.get("model_name") or given.get("model")
    if not given.get("model_name") and model in (*_TASKS, *routes):
        task, model = model if task in (None, "", default_task) else task, None
    call = x.ModelCall(route=task or default_task, body=body)
    call["request_id"] = host.request_id
    if model:
        call["pinned_model"] = model
    return call


@capability("llm.generate", also=f"{_ROUTING} temperature max_tokens")
@capability("llm.generate_with_tools", also=f"{_ROUTING} temperature max_tokens tools")
async def generate(host: MaiBotHost, prompt: Any, **given: Any) -> Json:
    """Even a failure has every key, since plugins read `response` without looking."""
    host.chat.require_runtime("a model")
    try:
        return await complete(host, plain(prompt), plain(given))
    except (KernelError, PluginError) as error:
        log.warning("llm.generate failed: %s", error)
        failure = {"success": False, "error": str(error), "response": f"生成内容时出错: {error}"}
        return dict.fromkeys(_TOKENS, 0) | {"reasoning": "", "model_name": ""} | failure


async def complete(host: MaiBotHost, prompt: Any, given: Json) -> Json:
    messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
    body = {"messages": list(map(_for_the_provider, messages))}
    body |= {key: given[key] for key in ("temperature", "max_tokens") if key in given}
    if given.get("tools"):
        body["tools"] = list(map(_definition, given["tools"]))
    call = _call(host, given, body, "utils")
    call["or_default"], call["modalities"] = True, given.get("modalities", [])
    answer = await host.chat.call(x.CALL_MODEL, call)
    calls = map(parsed_call, calls_of(answer["response"]["choices"][0]["message"]))
    return _token_counts(answer["response"].get("usage") or {}) | {
        "response": answer["text"],
        "reasoning": answer["reasoning"],
        "model_name": answer["model"],
        "tool_calls": [{key: each[key] for key in each if key != "type"} for each in calls],
    }


def _token_counts(usage: Json) -> Json:
    counts = {key: usage.get(key, 0) for key in _TOKENS}
    if hits := (usage.get("prompt_tokens_details") or {}).get("cached_tokens"):
        counts["prompt_cache_hit_tokens"] = hits
        counts["prompt_cache_miss_tokens"] = counts["prompt_tokens"] - hits
    return counts


def _for_the_provider(message: Json) -> Json:
    """A plugin may pass back the tool calls that it was given, and give a picture as base64."""
    if calls := calls_of(message):
        message = message | {"tool_calls": list(map(encoded_call, calls))}
    if isinstance(message.get("content"), list):
        message = message | {"content": list(map(as_block, message["content"]))}
    return message


def _definition(tool: Json) -> Json:
    """Takes OpenAI's form, and the one that `ctx.tool` gives."""
    tool = tool.get("function") or tool.get("definition") or tool
    schema = tool.get("parameters_schema") or tool.get("parameters") or {"type": "object"}
    function = {"name": tool["name"], "description": tool.get("description", "")}
    return {"type": "function", "function": function | {"parameters": schema}}


@capability("llm.embed", also=f"{_ROUTING} max_concurrent")
async def embed(
    host: MaiBotHost, text: str = "", texts: list[str] | None = None, **given: Any
) -> Json:
    places = asyncio.Semaphore(given.get("max_concurrent") or _AT_ONCE)

    async def one(each: str) -> Json:
        call = _call(host, given, {"input": each}, "embedding")
        call["kind"] = "embedding"
        async with places:
            answer = await host.chat.call(x.CALL_MODEL, call)
        vector = answer["response"]["data"][0]["embedding"]
        return {"embedding": vector, "model_name": answer["model"]}

    return await one(text) if texts is None else {"results": await asyncio.gather(*map(one, texts))}


@capability("llm.transcribe_audio", also=f"{_ROUTING} audio_base64 voice_base64")
async def transcribe(host: MaiBotHost, **given: Any) -> Json:
    if not (audio := given.get("audio_base64") or given.get("voice_base64")):
        raise PluginError("there is no audio")
    call = _call(host, given, {"file": audio}, "voice")
    call["kind"] = "transcription"
    text = (await host.chat.call(x.CALL_MODEL, call))["response"]["text"]
    return {"text": text, "content": text}


@capability("llm.get_available_models", "models")
async def routes(host: MaiBotHost) -> list[str]:
    host.chat.require_runtime("a model")
    return sorted({*_TASKS, *host.chat.state["routes"]})
