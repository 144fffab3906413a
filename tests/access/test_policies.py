"""What statements allow, and how a faulty access file is reported."""

import pytest

from tests.harness import run_fanq
from tests.harness.access import AccessFile
from tests.harness.sdk import API, COMPARTMENT

from .support import is_denied, messages_of, on, passes, unique

PUSH = "Allow group ann to use queue-push"
WHERE = f"{PUSH} in tenancy where"


@pytest.fixture(scope="module")
def queue(shared_world):
    return shared_world.queue()


@pytest.mark.parametrize(
    ("statement", "allows"),
    [
        ("ALLOW GROUP Ann TO USE Queue-Push IN TENANCY", True),
        ("Allow group others, ann to use queue-push in tenancy", True),
        ("Allow group 'Default'/'ann' to use queue-push in tenancy", True),
        ("Allow group 'Other'/'ann' to use queue-push in tenancy", False),
        ("Allow group id ann to use queue-push in tenancy", True),
        ("Allow group anne to use queue-push in tenancy", False),
        ("Allow dynamic-group ann to use queue-push in tenancy", False),
        ("Allow any-user to manage queue-push in tenancy", True),
        ("Allow any-group to use all-resources in tenancy", True),
        (f"{PUSH} in compartment id {COMPARTMENT}", True),
        (f"{PUSH} in compartment shop", True),
        (f"{PUSH} in compartment Shop", False),
        (f"{PUSH} in compartment depot", False),
        (f"{PUSH} in compartment id shop", False),
        (f"{WHERE} target.queue.id = '<id>'", True),
        (f"{WHERE} target.queue.id != '<id>'", False),
        (f"{WHERE} target.queue.name = /q-*/", True),
        (f"{WHERE} target.queue.name = /Q-*/", False),
        (f"{WHERE} target.queue.name != /Q-*/", False),
        (f"{WHERE} target.compartment.id = /*..TEST/", False),
        (f"{WHERE} target.compartment.id != /*..TEST/", False),
        (f"{WHERE} request.user.name = 'Ann'", False),
        (f"{WHERE} request.user.name != 'Ann'", False),
        (f"{WHERE} request.user.id = /*..ANN/", False),
        (f"{WHERE} request.operation = 'putmessages'", True),
        (f"{WHERE} target.queue.name = /*q-/", False),
        (f"{WHERE} target.queue.name = /*-*/", True),
        (f"{WHERE} target.queue.name = /-*/", False),
        (f"{WHERE} target.queue.name = 'q-*'", False),
        (f"{WHERE} target.compartment.id = /*..test/", True),
        (f"{WHERE} target.cell = '/'", True),
        (f"{WHERE} target.consumer-group.name != 'does not apply'", False),
        (f"{WHERE} request.user.id = 'ocid1.user.oc1..ann'", True),
        (f"{WHERE} request.permission = 'QUEUE_CONSUME'", False),
        (f"{WHERE} any {{target.cell = 'x', request.operation = 'PutMessages'}}", True),
        (f"{WHERE} any {{target.cell = 'x', request.operation = 'GetMessages'}}", False),
        (f"{WHERE} all {{target.cell = '/', request.user.name = 'root'}}", False),
        (f"{WHERE} all {{target.cell = '/', any {{request.user.name='ann'}}}}", True),
    ],
)
def test_a_statement_decides(world, queue, statement, allows):
    world.access.compartments = {"shop": COMPARTMENT, "depot": "ocid1.compartment.oc1..depot"}
    world.rule(statement.replace("<id>", queue.id))
    assert passes(world.put(queue)) == allows


@pytest.mark.parametrize("by", ["name", "id"])
def test_a_team_has_just_its_own_group(world, by):
    queue = world.queue(groups=True)
    ours, theirs = queue.add_group("ours"), queue.add_group("theirs")
    queue.put("first", "second")
    only = f"in tenancy where target.consumer-group.{by} = '{ours.id if by == 'id' else 'ours'}'"
    world.allow(f"use queue-pull {only}", f"use queue-consumer-group {only}")
    for group in (ours, theirs, queue.primary):
        query, is_ours = f"?consumerGroupId={group.id}&timeoutInSeconds=0&limit=1", group is ours
        for path in (
            messages_of(queue) + query,
            f"{API}/queues/{queue.id}-dlq/messages{query}",
            f"/v1/queues/{queue.id}/messages?consumerGroupId={group.id}",
            f"{API}/consumerGroups/{group.id}",
        ):
            assert passes(world.ask("GET", path)) == is_ours, path
    assert is_denied(world.ask("GET", messages_of(queue)))
    misspelt = world.ask("GET", f"{messages_of(queue)}?consumerGroupID={ours.id}")
    assert "write consumerGroupId" in misspelt.json["message"]
    listed = world.ask("GET", f"{API}/consumerGroups?queueId={queue.id}").json["items"]
    assert [group["id"] for group in listed] == [ours.id]

    receipt = theirs.get_one().receipt
    stolen = world.ask("DELETE", f"{messages_of(queue)}/{receipt}?consumerGroupId={ours.id}")
    assert stolen.status >= 400
    assert theirs.counts() == (1, 1, 0)

    channel = world.channel()
    channel.consume(queue.name, consumer_group="ours").expect("second")
    for arguments in ({"consumer_group": "theirs"}, {}):
        other = channel.sibling()
        with other.refused(403, "QUEUE_CONSUME"):
            other.consume(queue.name, **arguments)


def test_a_grant_on_a_name_is_for_that_spelling_alone(world):
    name = unique("orders")
    ours, theirs = (world.sdk.create_queue(it) for it in (name, name.upper()))
    world.allow(f"use queue-push {on(name)}")
    assert (passes(world.put(ours)), passes(world.put(theirs))) == (True, False)
    channel = world.channel()
    channel.confirm_delivery()
    with channel.refused(403, "QUEUE_PRODUCE"):
        channel.send("job", key=name.upper())


@pytest.mark.parametrize("variable", ["target.cell", "target.compartment.id"])
def test_a_grant_on_a_cell_is_for_that_spelling_alone(world, variable):
    name = unique("Shop")
    world.allow(f"manage queues in tenancy where {variable} = '{name}'")
    for asked in (name.lower(), name):
        assert passes(world.ask("POST", "/v1/cells", {"name": asked})) == (asked == name)
    assert passes(world.server.request("DELETE", f"/v1/cells/{name}", user=world.root))


def test_a_move_needs_both_compartments(world):
    queue = world.queue(compartment_id="from")
    move = f"{API}/queues/{queue.id}/actions/changeCompartment"
    for granted in (["from"], ["to"], ["from", "to"]):
        world.allow(*(f"manage queues in compartment id '{name}'" for name in granted))
        assert passes(world.ask("POST", move, {"compartmentId": "to"})) == (len(granted) == 2)


def test_a_new_queue_is_judged_by_its_name(world):
    name = unique()
    world.allow(f"manage queues {on(name)}")
    for asked in (name, unique()):
        details = {"displayName": asked, "compartmentId": COMPARTMENT}
        assert passes(world.ask("POST", f"{API}/queues", details)) == (asked == name)


def refusal_to_start(access):
    flags = "--http", "127.0.0.1:0", "--stomp", "off", "--access", access.path
    result = run_fanq("serve", *flags, cwd=access.path.parent, timeout=20)
    assert result.returncode != 0
    [line] = result.stderr.splitlines()
    assert str(access.path) in line
    return line


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        ("^Deny group a to use queues in tenancy", "`allow`"),
        ("Allow group ^to use queues in tenancy", "the name of a group"),
        ("Allow group a to ^write queues in tenancy", "`manage`"),
        ("Allow group a to use ^buckets in tenancy", "`queue-push`"),
        ("Allow group a to use queues^", "`in`"),
        (f"{WHERE} ^target.bucket = 'a'", "`target.queue.name`"),
        (f"{WHERE} target.cell = ^a", "single quotes"),
        (f"{WHERE} target.cell = ^'é", "closing"),
        (f"{WHERE} target.cell = ^/a*b/", "only at its ends"),
        (f"{WHERE} target.cell = 'é' ^and target.cell = 'b'", "all {"),
        (f"{WHERE} any {{target.cell = 'a'^", "`}`"),
        (f"{WHERE} {'any {' * 16}^{'any {' * 1000}", "16 deep"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_malformed_statement_is_named_by_line_and_column(tmp_path, marked, expected):
    access = AccessFile(tmp_path)
    access.write(f"{PUSH} in tenancy", marked.replace("^", ""))
    error = refusal_to_start(access)
    assert f"line 3: at column {marked.index('^') + 1} " in error
    assert expected in error


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ('public_keys = ["absent.pem"]', "absent.pem"),
        ('public_keys = ["access.toml"]', "the key"),
        ('password_hash = "hunter2"', "argon2"),
        ('password = "hunter2"', "password_hash"),
        ("policies = []", "above the first"),
        ("groups = ]", ""),
    ],
)
def test_a_faulty_user_is_named_by_line(tmp_path, entry, expected):
    access = AccessFile(tmp_path)
    access.path.write_text(f"[users.ann]\n{entry}\n")
    error = refusal_to_start(access)
    assert "line 2: " in error
    assert expected in error
    assert "hunter2" not in error


def test_a_password_in_the_wrong_place_is_not_repeated(tmp_path):
    access = AccessFile(tmp_path)
    access.path.write_text('[users]\nann = "hunter2"\n')
    assert "hunter2" not in refusal_to_start(access)


@pytest.mark.parametrize(
    "entry",
    [
        "password_hash = 271828",
        'groups = "a, expected 271828"',
        'public_keys = ["-----BEGIN PRIVATE KEY-----271828"]',
    ],
)
def test_no_misplaced_secret_is_repeated(tmp_path, entry):
    access = AccessFile(tmp_path)
    access.path.write_text(f"[users.ann]\n{entry}\n")
    refusal = refusal_to_start(access)
    assert "line 2" in refusal
    assert "271828" not in refusal


def test_a_missing_access_file_is_named(tmp_path):
    assert "cannot read" in refusal_to_start(AccessFile(tmp_path))
