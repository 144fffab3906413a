"""GetMessages with fanq's `filter` parameter."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

from tests.harness import eventually
from tests.harness.sdk import API, Sdk, entry


def ask(source, selector, **options):
    query = {"filter": selector, "limit": 20, "timeoutInSeconds": 0, **options}
    if source.group_id:
        query["consumerGroupId"] = source.group_id
    path = f"{API}/queues/{source.queue_id}/messages?{urlencode(query)}"
    return source.sdk.server.request("GET", path)


def select(source, selector, **options):
    return [message["content"] for message in ask(source, selector, **options).json["messages"]]


def test_overlapping_selectors_share_no_message(queue):
    queue.put(*[entry(n, n=n) for n in "1234"], "bare")
    assert select(queue, ":n >= 3") == ["3", "4"]
    assert select(queue, ":n >= 2") == ["2"]
    assert select(queue, "") == ["1", "bare"]


def test_a_selector_narrows_a_channel_a_group_and_dead_letters(fanout):
    group = fanout.add_group("eu", ":eu", dead_letter_queue_delivery_count=1)
    fanout.put(
        entry("a", "one", eu=""), entry("b", "two", big=""), entry("c", "one", eu="", big="")
    )
    assert select(fanout, ":big", channelFilter="one") == ["c"]
    assert select(group, ":big", visibilityInSeconds=0) == ["c"]
    group.release(group.get_one())
    eventually(lambda: group.counts() == (0, 0, 2), "two dead letters")
    assert select(group.dlq, ":big") == ["c"]


def test_a_long_poll_waits_for_a_match(server, queue):
    with ThreadPoolExecutor() as pool:
        poll = pool.submit(select, queue, ":wanted", timeoutInSeconds=30)
        eventually(lambda: server.metrics().value("fanq_consumers") == 1, "the poll")
        queue.put("other")
        queue.put(entry("mine", wanted=""))
        assert poll.result(timeout=15) == ["mine"]


def test_a_match_is_found_behind_a_backlog_after_a_crash(server, queue):
    for _ in range(5):
        queue.put(*["other"] * 1000)
    queue.put(entry("mine", wanted=""))
    server.restart(crash=True)
    assert select(queue, ":wanted") == ["mine"]


def test_oci_limits_allow_only_ocis_language(start_server):
    queue = Sdk(start_server("--oci-limits")).create_queue()
    queue.put(entry("job", tag="a"))
    refusal = ask(queue, ':tag IN ("a")')
    assert refusal.status == 400
    assert "IN" in refusal.json["message"]
    assert select(queue, ':tag = "a"') == ["job"]
