"""Consumer groups and their filters. The language itself is tested in the filter crate."""

from concurrent.futures import ThreadPoolExecutor

from tests.harness.sdk import API, Queue, Sdk, entry, not_found


def test_a_group_reads_back_as_configured(server, sdk, fanout):
    group = fanout.add_group("g", freeform_tags={"a": "b"})
    shown = server.request("GET", f"{API}/consumerGroups/{group.id}").json
    expected = {"queueId": fanout.id, "filter": "", "lifecycleState": "ACTIVE"}
    assert expected.items() <= shown.items()
    assert not shown.keys() & {"isEnabled", "deadLetterQueueDeliveryCount"}

    spaced = '  :a="é"   and\t:b '
    group.update(filter=spaced, dead_letter_queue_delivery_count=3)
    group.update(display_name="G")
    read = group.read()
    assert (read.display_name, read.filter, read.freeform_tags) == ("G", spaced, {"a": "b"})
    assert read.dead_letter_queue_delivery_count == 3
    [summary] = server.request("GET", f"{API}/consumerGroups?id={group.id}").json["items"]
    assert summary["filter"] == spaced
    assert "deadLetterQueueDeliveryCount" not in summary

    group.update(filter="", dead_letter_queue_delivery_count=-1)
    assert (group.read().filter, group.read().dead_letter_queue_delivery_count) == ("", None)
    fanout.put("no attributes")
    assert group.contents() == ["no attributes"]


def test_the_primary_group_is_the_queue_itself(fanout):
    primary = fanout.primary.read()
    assert (primary.id, primary.queue_id, primary.filter) == (fanout.id, fanout.id, "")
    fanout.put("job")
    message = fanout.get_one()
    assert fanout.primary.get() == []
    fanout.primary.delete(message)


def test_filters_see_attributes_and_never_the_body(fanout):
    cases = {
        "": ["ann", "bob", "name"],
        ":name": ["ann", "bob"],
        ":Name": [],
        ':name = "bob"': [],
        ':name != "Bob"': ["ann", "name"],
        ":age > 40": ["bob"],
        ':"content.type" = "json"': ["ann"],
        'hasPrefix(:name, "B") OR hasSuffix(:name, "nn")': ["ann", "bob"],
        ':name = "Bob" AND NOT (:age > 40 OR :location = "Chicago")': [],
        ":name in ('Ann', 'Cy')": ["ann"],
    }
    groups = {text: fanout.add_group(f"g{index}", text) for index, text in enumerate(cases)}
    fanout.put(
        entry("ann", name="Ann", age="9", **{"content.type": "json"}),
        entry("bob", name="Bob", age="41"),
        "name",
    )
    assert {text: group.contents() for text, group in groups.items()} == cases


def test_a_json_number_is_compared_as_one_and_returned_as_text(server, fanout):
    # As floats, this number and the next are equal.
    group = fanout.add_group("g", ":big = 9007199254740993 AND :price < 10")
    messages = [
        {"content": "job", "metadata": {"customProperties": {"big": big, "price": 9.5}}}
        for big in (9007199254740992, 9007199254740993)
    ]
    server.request("POST", f"{API}/queues/{fanout.id}/messages", {"messages": messages})
    path = f"{API}/queues/{fanout.id}/messages?consumerGroupId={group.id}&limit=2"
    [message] = server.request("GET", path).json["messages"]
    assert message["metadata"]["customProperties"] == {"big": "9007199254740993", "price": "9.5"}


def test_a_disabled_group_keeps_its_backlog_and_takes_nothing_new(fanout):
    group = fanout.add_group("g", is_enabled=False)
    assert group.read().lifecycle_state == "INACTIVE"
    fanout.put("missed")
    group.update(is_enabled=True)
    fanout.put("kept")
    group.update(is_enabled=False)
    fanout.put("missed too")
    assert group.get() == []
    assert group.counts() == (1, 0, 0)
    group.update(is_enabled=True)
    assert group.contents() == ["kept"]


def test_groups_share_a_message_id_and_nothing_else(fanout):
    group = fanout.add_group("g")
    [sent] = fanout.put("job")
    fanout.release(fanout.get_one())
    in_primary, in_group = fanout.get_one(), group.get_one()
    assert (in_primary.id, in_primary.delivery_count) == (sent.id, 2)
    assert (in_group.id, in_group.delivery_count) == (sent.id, 1)

    with not_found():
        group.delete(in_primary)
    with not_found():
        fanout.release(in_group)
    fanout.delete(in_primary)
    assert (fanout.counts(), group.counts()) == ((0, 0, 0), (0, 1, 0))
    group.release(in_group)
    assert group.contents() == ["job"]


def test_deleting_a_group_frees_its_name_but_not_its_messages(fanout):
    old = fanout.add_group("g")
    fanout.put("job")
    old.destroy()
    for call in (old.get, old.stats, old.destroy):
        with not_found():
            call()
    assert fanout.add_group("g").get() == []
    assert fanout.contents() == ["job"]


def test_groups_can_be_created_and_deleted_in_parallel(server, sdk, fanout):
    with ThreadPoolExecutor(10) as pool:
        groups = list(pool.map(lambda n: Queue(Sdk(server), fanout.id).add_group(n), "abcdefghij"))
        assert len(sdk.admin.list_consumer_groups().data.items) == 11
        list(pool.map(lambda group: group.destroy(), groups))
    assert len(sdk.admin.list_consumer_groups().data.items) == 1
