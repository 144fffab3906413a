"""A queue's settings and capabilities."""

import oci
from oci.queue import models

from tests.harness.sdk import API, COMPARTMENT, groups_capability, invalid

LARGE_MESSAGES = models.LargeMessagesCapabilityDetails()


def fields(model, names):
    return {name: getattr(model, name) for name in names}


def test_defaults(queue):
    expected = {
        "compartment_id": COMPARTMENT,
        "lifecycle_state": "ACTIVE",
        "retention_in_seconds": 86400,
        "visibility_in_seconds": 30,
        "timeout_in_seconds": 30,
        "dead_letter_queue_delivery_count": 0,
        "channel_consumption_limit": 100,
        "freeform_tags": {},
        "defined_tags": {},
    }
    assert fields(queue.read(), expected) == expected


def test_an_update_changes_only_the_fields_that_it_has(sdk):
    settings = {
        "retention_in_seconds": 1000,
        "visibility_in_seconds": 11,
        "timeout_in_seconds": 12,
        "dead_letter_queue_delivery_count": 13,
        "channel_consumption_limit": 14,
        "freeform_tags": {"a": "1", "b": "2"},
        "defined_tags": {"space": {"text": "x", "number": 1}},
    }
    queue = sdk.create_queue(**settings)
    created = queue.read()
    assert fields(created, settings) == settings
    for name, value in {
        "display_name": "café ☕",
        "visibility_in_seconds": 1,
        "timeout_in_seconds": 0,
        "dead_letter_queue_delivery_count": 0,
        "channel_consumption_limit": 100,
        "freeform_tags": {"c": "3"},
        "defined_tags": {},
    }.items():
        queue.update(**{name: value})
        settings[name] = value
        assert fields(queue.read(), settings) == settings
    assert queue.read().time_created == created.time_created
    assert queue.read().time_updated > created.time_updated


def test_retention_and_compartment_cannot_be_updated(server, queue):
    body = {"retentionInSeconds": 50, "compartmentId": "other"}
    assert server.request("PUT", f"{API}/queues/{queue.id}", body).status in (202, 400)
    assert (queue.read().retention_in_seconds, queue.read().compartment_id) == (86400, COMPARTMENT)


def test_a_moved_queue_keeps_its_id_and_messages(sdk, queue):
    queue.put("job")
    queue.move("elsewhere")
    [listed] = sdk.admin.list_queues(compartment_id="elsewhere").data.items
    assert listed.id == queue.id
    assert queue.contents() == ["job"]


def test_queues_of_one_name_are_separate(sdk):
    first, second = sdk.create_queue("same"), sdk.create_queue("same")
    second.put("job")
    assert (first.contents(), second.contents()) == ([], ["job"])


def test_capabilities_are_objects_in_a_queue_and_strings_in_a_summary(server, sdk):
    for capabilities in (
        [groups_capability(), LARGE_MESSAGES],
        [LARGE_MESSAGES, groups_capability()],
    ):
        queue = sdk.create_queue(capabilities=capabilities)
        assert queue.read().capabilities == capabilities
        [summary] = server.request("GET", f"{API}/queues?id={queue.id}").json["items"]
        assert summary["capabilities"] == [capability.type for capability in capabilities]
        assert "retentionInSeconds" not in summary


def test_the_capability_configures_the_primary_group_and_reads_back_as_given(sdk):
    capability = groups_capability(
        is_primary_consumer_group_enabled=False,
        primary_consumer_group_display_name="main",
        primary_consumer_group_dead_letter_queue_delivery_count=1,
    )
    queue = sdk.create_queue(capabilities=[capability], dead_letter_queue_delivery_count=5)
    primary = queue.primary.read()
    assert (primary.display_name, primary.lifecycle_state) == ("main", "INACTIVE")

    queue.primary.update(is_enabled=True)
    assert queue.read().capabilities == [capability]
    queue.put("job")
    queue.release(queue.get_one())
    assert queue.counts() == (0, 0, 1)


def test_the_zero_values_in_every_terraform_update_are_ignored(sdk):
    queue = sdk.create_queue(groups=True, dead_letter_queue_delivery_count=1)
    primary = queue.primary.read()
    unset = groups_capability(
        is_primary_consumer_group_enabled=False,
        primary_consumer_group_display_name="",
        primary_consumer_group_filter="",
        primary_consumer_group_dead_letter_queue_delivery_count=0,
    )
    queue.update(capabilities=[unset], defined_tags={}, custom_encryption_key_id="")

    assert queue.read().capabilities == [groups_capability()]
    assert queue.primary.read().display_name == primary.display_name
    queue.put("job")
    queue.release(queue.get_one())
    assert queue.counts() == (0, 0, 1)


def test_terraforms_false_never_disables_the_only_group(queue):
    def as_terraform_sends(is_enabled):
        return groups_capability(
            is_primary_consumer_group_enabled=is_enabled,
            primary_consumer_group_display_name="main",
            primary_consumer_group_filter="",
            primary_consumer_group_dead_letter_queue_delivery_count=0,
        )

    with invalid("set it to true"):
        queue.update(capabilities=[as_terraform_sends(False)])
    for is_enabled in (True, False):
        queue.update(capabilities=[as_terraform_sends(is_enabled)])
    queue.put("job")
    assert queue.contents() == ["job"]


def test_adding_the_capability_hands_the_backlog_to_the_primary_group(queue):
    queue.put("leased", "waiting")
    leased = queue.get_one()
    capability = groups_capability(
        primary_consumer_group_display_name="", primary_consumer_group_filter=""
    )
    queue.update(capabilities=[capability])

    assert queue.primary.read().display_name == "Primary Consumer Group"
    assert queue.add_group("late").get() == []
    queue.primary.delete(leased)
    assert queue.primary.contents() == ["waiting"]


def test_the_capability_can_go_once_the_other_groups_have(fanout):
    group = fanout.add_group("g")
    fanout.put("before")
    with invalid("CONSUMER_GROUPS"):
        fanout.update(capabilities=[])
    group.destroy()
    fanout.primary.update(is_enabled=False)
    fanout.update(capabilities=[])

    # A plain queue has no way to enable its group, so it must not stay disabled.
    assert not fanout.read().capabilities
    fanout.put("after")
    assert fanout.contents() == ["before", "after"]


def test_the_sdks_own_waiters_finish(sdk):
    waiters = oci.queue.QueueAdminClientCompositeOperations(sdk.admin)
    details = models.CreateQueueDetails(display_name="q", compartment_id=COMPARTMENT)
    created = waiters.create_queue_and_wait_for_state(details, ["SUCCEEDED"]).data
    queue_id = created.resources[0].identifier
    deleted = waiters.delete_queue_and_wait_for_state(queue_id, ["SUCCEEDED"]).data
    assert deleted.operation_type == "DELETE_QUEUE"
