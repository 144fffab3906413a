"""A misspelt group, filter or channel is refused, where ignoring it would act on other messages."""

from urllib.parse import urlencode

import pytest

from tests.harness.sdk import API, COMPARTMENT

GROUPS = [
    "consumerGroupID",
    "ConsumerGroupId",
    "consumer_group_id",
    "consumer-group-id",
    "x-consumer-group-id",
    "consumerGropuId",
    "consumrGrupId",
    "consumerGroupIds",
    "consumerGroup",
    "groupId",
    "group",
]
FILTERS = ["Filter", "fitler", "filters", "x-filter", "selector", "consumer_group_filter"]
PURGE = {"purgeType": "BOTH"}


def assert_refused(response, given, remedy):
    assert response.status == 400, (given, response)
    assert response.json["code"] == "InvalidParameter"
    assert f'"{given}"' in response.json["message"]
    assert remedy in response.json["message"]


@pytest.mark.also_through_a_node
def test_a_misspelt_group_is_refused_by_every_operation_that_takes_one(server, fanout):
    group, queue = fanout.add_group("audit"), f"/queues/{fanout.id}"
    fanout.put("leased", "waiting")
    entry = {"receipt": fanout.get_one().receipt, "visibilityInSeconds": 0}
    for given in GROUPS:
        for method, path, body in [
            ("GET", f"{API}{queue}/messages", None),
            ("GET", f"{API}{queue}-dlq/messages", None),
            ("GET", f"{API}{queue}/stats", None),
            ("GET", f"{API}{queue}/channels", None),
            ("GET", f"/v1{queue}/messages", None),
            ("PUT", f"{API}{queue}/messages/{entry['receipt']}", entry),
            ("DELETE", f"{API}{queue}/messages/{entry['receipt']}", None),
            ("POST", f"{API}{queue}/messages/actions/updateMessages", {"entries": [entry]}),
            ("POST", f"{API}{queue}/messages/actions/deleteMessages", {"entries": [entry]}),
        ]:
            response = server.request(method, f"{path}?{given}={group.id}", body)
            assert_refused(response, given, "write consumerGroupId")
        for path in (f"{API}{queue}/actions/purge", f"/v1{queue}/actions/redrive"):
            response = server.request("POST", path, {**PURGE, given: group.id})
            assert_refused(response, given, "write consumerGroupId")
    assert (fanout.counts(), group.counts()) == ((1, 1, 0), (2, 0, 0))


def test_a_misspelt_filter_is_refused_by_every_operation_that_takes_one(server, fanout):
    group, queue = fanout.add_group("eu", ":eu"), f"/queues/{fanout.id}"
    fanout.put("job")
    new = {"queueId": fanout.id, "displayName": "new"}
    for given in FILTERS:
        for path in (f"{API}{queue}/messages", f"/v1{queue}/messages"):
            response = server.request("GET", f"{path}?{urlencode({given: ':us'})}")
            assert_refused(response, given, "write filter")
        for method, path, body in [
            ("POST", f"{API}/consumerGroups", new),
            ("POST", "/v1/groups", new),
            ("PUT", f"{API}/consumerGroups/{group.id}", {}),
            ("PATCH", f"/v1/groups/{group.id}", {}),
            ("POST", f"/v1{queue}/actions/redrive", {}),
            ("POST", "/v1/filters/actions/check", {}),
        ]:
            response = server.request(method, path, {**body, given: ":us"})
            assert_refused(response, given, "write filter")
    assert fanout.counts() == (1, 0, 0)
    assert len(fanout.sdk.admin.list_consumer_groups(queue_id=fanout.id).data.items) == 2


def test_what_would_widen_an_operation_by_being_ignored_is_refused(server, fanout):
    fanout.put("job")
    queue = f"/queues/{fanout.id}"
    purge, redrive = f"{API}{queue}/actions/purge", f"/v1{queue}/actions/redrive"
    for path, body, given, remedy in [
        (purge, PURGE, "channelId", "write channelIds"),
        (purge, PURGE, "filter", "leave it out"),
        (redrive, {}, "channelId", "leave it out"),
        (redrive, {}, "From", "write from"),
        ("/v1/topology", {"toml": "[queues.new]"}, "dry_run", "write dryRun"),
    ]:
        assert_refused(server.request("POST", path, {**body, given: "a"}), given, remedy)
    for path, given, remedy in [
        (f"{queue}/messages", "channelId", "write channelFilter"),
        (f"{queue}/stats", "channelFilter", "write channelId"),
        (f"{queue}/channels", "channel_filter", "write channelFilter"),
        ("/consumerGroups", "queueID", "write queueId"),
        ("/consumerGroups", "display_name", "write displayName"),
    ]:
        assert_refused(server.request("GET", f"{API}{path}?{given}=a"), given, remedy)
    misplaced = server.request("POST", f"{purge}?consumerGroupId=all", PURGE)
    assert_refused(misplaced, "consumerGroupId", "in the body")
    capabilities = [{"type": "CONSUMER_GROUPS", "filter": ":a"}]
    new = {"displayName": "new", "compartmentId": COMPARTMENT, "capabilities": capabilities}
    assert_refused(server.request("POST", f"{API}/queues", new), "filter", "primaryConsumerGroup")
    assert fanout.counts() == (1, 0, 0)


def test_other_unknown_names_are_ignored(server, fanout):
    fanout.put("job")
    unknown = {"consumer": "a", "fields": "b", "consumerId": "c", "_": "d", "é" * 300: "e"}
    path = f"{API}/queues/{fanout.id}"
    assert server.request("GET", f"{path}/messages?{urlencode(unknown)}").json["messages"]
    body = {**PURGE, **unknown, "consumerGroupID": None}
    assert server.request("POST", f"{path}/actions/purge", body).status == 202
