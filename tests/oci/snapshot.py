"""All that the API shows without changing it, for comparing before and after."""

from tests.harness.sdk import API


def snapshot(server):
    shown, metrics = {}, server.metrics()

    def read(path):
        response = server.request("GET", API + path)
        assert response.status == 200, (path, response.body)
        shown[path] = (response.json, response.headers["etag"])
        return response.json

    read("/workRequests")
    for queue in read("/queues")["items"]:
        for view in ("", "/stats", "/channels", "-dlq/channels"):
            read(f"/queues/{queue['id']}{view}")
        shown[queue["id"]] = metrics.ledger(queue["id"])
    for group in read("/consumerGroups")["items"]:
        read(f"/consumerGroups/{group['id']}")
        read(f"/queues/{group['queueId']}/stats?consumerGroupId={group['id']}")
        shown[group["id"]] = metrics.ledger(group["id"])
    return shown
