"""HTTP Basic, AMQP and the console's login."""

import contextlib
import time

import pytest
from pika.exceptions import ProbableAuthenticationError

from tests.harness.access import User
from tests.harness.sdk import API

from .support import unique


def by_basic(world, user):
    response = world.server.request("GET", f"{API}/queues", user=user)
    return response.status == 200 or (response.status, response.body)


def by_amqp(world, user):
    try:
        return world.channel(user).is_open
    except ProbableAuthenticationError as error:
        return 403 if "(403)" in str(error) else None, str(error)


def by_console(world, user):
    response = world.log_in(user.name, user.password)
    page = response.body.replace(user.name.encode(), b"")
    return "set-cookie" in response.headers or (response.status, page)


@pytest.mark.parametrize(("sign_in", "code"), [(by_basic, 401), (by_amqp, 403), (by_console, 401)])
def test_a_wrong_password_and_an_unknown_user_look_alike(world, sign_in, code):
    user = world.access.add_user(unique("user"), "ann", password="pass: wörd &=+")
    world.allow("inspect queues in tenancy")
    assert sign_in(world, user) is True
    wrong = sign_in(world, User(user.name, "wrong"))
    assert wrong[0] == code
    # An unknown name is checked against somebody else's hash, which must not let it in.
    assert sign_in(world, User(unique("user"), world.ann.password)) == wrong
    assert sign_in(world, user) is True


@pytest.mark.parametrize("exists", [True, False])
def test_guesses_are_slowed_down(world, exists):
    name = unique("user")
    if exists:
        world.access.add_user(name)
    world.allow()
    start = time.monotonic()
    for guess in "abc":
        assert by_basic(world, User(name, guess))[0] == 401
    assert time.monotonic() - start >= 0.3


@pytest.mark.parametrize("text", ["Basic !", "Basic cm9vdA==", "Basic /zp4", "Basic Og=="])
def test_malformed_basic_credentials_are_refused(world, text):
    assert world.server.request("GET", "/metrics", headers={"authorization": text}).status == 401


@pytest.mark.parametrize(
    ("mechanism", "response"), [("ANONYMOUS", b""), ("PLAIN", b"\0guest\0guest")]
)
def test_amqp_has_no_guest(world, mechanism, response):
    with contextlib.closing(world.broker.socket()) as wire:
        assert "ANONYMOUS" not in str(wire.log_in(mechanism, response).mechanisms)
        assert wire.expect("Connection.Close")[0].reply_code == 403


def test_a_console_session_lasts_until_its_user_signs_out(world):
    cookie = world.log_in("root", world.root.password).headers["set-cookie"]
    assert {"HttpOnly", "SameSite=Lax"} <= set(cookie.split("; "))
    session, request = {"cookie": cookie.split(";")[0]}, world.server.request
    assert request("GET", "/console", headers=session).status == 200
    assert request("GET", "/v1/cells", headers=session).status == 401
    foreign = {**session, "sec-fetch-site": "cross-site"}
    assert request("POST", "/console/logout", b"", foreign).status == 403
    assert request("POST", "/console/logout", b"", session).status == 303
    assert request("GET", "/console", headers=session).status == 303


@pytest.mark.parametrize(
    ("asked", "given"),
    [
        ("/console/new", "/console/new"),
        ("//a.invalid", "/console"),
        ("http://a.invalid", "/console"),
    ],
)
def test_the_login_leads_only_into_the_console(world, asked, given):
    assert world.log_in("root", world.root.password, f"?next={asked}").headers["location"] == given
