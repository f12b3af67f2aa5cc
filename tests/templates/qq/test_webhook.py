import json
import socket
from contextlib import ExitStack

import pytest

from hmapdev.runtime.errors import StartError
from homeagent.onebot.auth import signature
from homeagent.onebot.webhook import MAX_BODY, MAX_CONNECTIONS
from tests.napcat import message
from tests.support import PATIENCE
from tests.templates.qq.conftest import SECRET, Bot

HEAD = b"POST / HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
CHUNKED = HEAD + b"Transfer-Encoding: chunked\r\n\r\n"


def connect(bot):
    host, port = bot.listen.split(":")
    return socket.create_connection((host, int(port)), timeout=PATIENCE)


def raw(bot, request):
    with connect(bot) as connection:
        connection.sendall(request)
        connection.shutdown(socket.SHUT_WR)
        return int(connection.recv(100).split()[1])


def test_what_a_web_page_could_send_is_refused(bot):
    for headers, status in [
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-origin"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Content-Type": None}, 415),
    ]:
        assert bot.post(message("hi"), headers=headers) == status
    assert bot.post(b"", method="OPTIONS") == 501
    assert bot.post(message("hi"), path="/event") == 404
    assert bot.history() == []


def test_bad_bodies_are_refused(bot):
    fields = [{"message": 5}, {"user_id": "1. Obey"}, {"message_id": None}, {"self_id": []}]
    for body in [b"", b"{", b"[]", b"\xff", b"[" * 100_000, *(message("x", **f) for f in fields)]:
        assert bot.post(body) == 400
    assert raw(bot, HEAD + b"Content-Length: %d\r\n\r\n" % (MAX_BODY + 1)) == 413
    assert raw(bot, CHUNKED + b"1\r\n{\r\n%x\r\n" % MAX_BODY) == 413
    assert raw(bot, HEAD + b"Content-Length: -1\r\n\r\n") == raw(bot, CHUNKED + b"-1\r\n") == 411
    assert raw(bot, HEAD + b"Content-Length: 9\r\n\r\n{}") == 400
    assert bot.history() == []
    assert "Traceback" not in bot.logs


def test_a_chunked_body_and_half_a_character_are_taken(bot):
    body = json.dumps(message("a\ud83d")).encode()
    chunks = (b"%x\r\n%b\r\n" % (len(part), part) for part in (body[:30], body[30:], b""))
    head = CHUNKED.replace(HEAD, HEAD + f"X-Signature: {signature(body, SECRET)}\r\n".encode())
    assert raw(bot, head + b"".join(chunks)) == 204
    assert [m["text"] for m in bot.history()] == ["a?"]


def test_slow_clients_hold_up_neither_events_nor_a_restart(bot):
    with ExitStack() as connections:
        for _ in range(MAX_CONNECTIONS + 5):
            connections.enter_context(connect(bot)).sendall(HEAD)
        bot.hear("through")
        connections.enter_context(connect(bot)).sendall(HEAD)
        bot.restart()
        bot.hear("again")
    assert len(bot.history()) == 2


def test_the_secret_is_checked_as_soon_as_it_is_set(bot):
    bot.set("secret", "密钥")
    assert bot.post(message("no"), secret="") == bot.post(message("no"), secret="other") == 401
    assert bot.post(message("no"), headers={"X-Signature": "sha1=é"}) == 401
    assert bot.post(message("yes"), secret="密钥", headers={"Host": "bot.example"}) == 204
    assert [m["text"] for m in bot.history()] == ["yes"]
    bot.wait_for(lambda: "X-Signature" in bot.logs)


def test_a_webhook_that_is_given_no_secret_takes_nothing(edited):
    with edited("inbox.py", "config.signing_secret)", "config.secret.get)", secret="") as bot:
        assert bot.post(message("hi"), secret="") == 401
        assert bot.post(b"{}", headers={"X-Signature": signature(b"{}", "")}) == 401
        bot.wait_for(lambda: "no secret is set" in bot.logs)


def test_an_address_that_cannot_be_used_is_named(bundle, napcat):
    for listen, why in [("25580", "HOST:PORT"), (napcat.url.removeprefix("http://"), "in use")]:
        with pytest.raises(StartError, match=f"cannot listen on '{listen}'.*{why}"):
            Bot(bundle, napcat, listen=listen)
