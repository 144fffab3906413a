"""Filtering, sorting and paging."""

import re

import pytest

from tests.harness.sdk import entry


def names(response):
    return [item.display_name for item in response.data.items]


def pages(call, **options):
    response = call(**options)
    yield response.data.items
    while "opc-next-page" in response.headers:
        assert re.fullmatch(r"[A-Za-z0-9_-]+", response.next_page)
        response = call(page=response.next_page, **options)
        yield response.data.items


@pytest.mark.parametrize(
    ("options", "order"),
    [
        ({}, [3, 2, 1, 0]),
        ({"sort_order": "ASC"}, [0, 1, 2, 3]),
        ({"sort_by": "timeCreated"}, [3, 2, 1, 0]),
        ({"sort_by": "displayName"}, [1, 0, 3, 2]),
        ({"sort_by": "displayName", "sort_order": "DESC"}, [2, 3, 0, 1]),
    ],
)
def test_queues_sort_the_same_on_any_page_size(sdk, options, order):
    ids = [sdk.create_queue(name).id for name in "bacb"]
    for limit in (1, 3, 1000):
        listed = pages(sdk.admin.list_queues, limit=limit, **options)
        assert [ids.index(item.id) for page in listed for item in page] == order


def test_queues_are_filtered(sdk):
    first = sdk.create_queue("a b", compartment_id="one")
    sdk.create_queue("a b c", compartment_id="two")
    for options, expected in [
        ({"compartment_id": "two"}, ["a b c"]),
        ({"id": first.id}, ["a b"]),
        ({"display_name": "a b"}, ["a b"]),
        ({"display_name": "a b", "compartment_id": "two"}, []),
        ({"lifecycle_state": "ACTIVE"}, ["a b c", "a b"]),
        ({"lifecycle_state": "FAILED"}, []),
    ]:
        assert names(sdk.admin.list_queues(**options)) == expected, options


def test_groups_are_filtered_and_sorted(sdk, fanout):
    wanted = fanout.add_group("Z")
    fanout.add_group("A", is_enabled=False)
    sdk.create_queue(groups=True).add_group("other")
    for options, expected in [
        ({"queue_id": fanout.id}, ["A", "Z", "Primary Consumer Group"]),
        ({"queue_id": fanout.id, "sort_by": "displayName"}, ["A", "Primary Consumer Group", "Z"]),
        ({"id": wanted.id}, ["Z"]),
        ({"display_name": "other"}, ["other"]),
        ({"lifecycle_state": "INACTIVE"}, ["A"]),
    ]:
        assert names(sdk.admin.list_consumer_groups(**options)) == expected, options


def test_work_requests_are_filtered(sdk):
    sdk.create_queue(compartment_id="one")
    purge = sdk.create_queue(compartment_id="two").purge()
    in_two = sdk.admin.list_work_requests(compartment_id="two").data.items
    assert [each.compartment_id for each in in_two] == ["two", "two"]
    [found] = sdk.admin.list_work_requests(work_request_id=purge.id).data.items
    assert found.id == purge.id


def test_the_last_page_has_no_token_even_when_full(sdk, fanout):
    for name in "abc":
        fanout.add_group(name)
    for call in (sdk.admin.list_consumer_groups, sdk.admin.list_work_requests):
        listed = list(pages(call, limit=2))
        assert [len(page) for page in listed] == [2, 2]
        assert len({item.id for page in listed for item in page}) == 4


def test_a_page_holds_100_by_default(sdk, queue):
    channels = [f"é & +{number}" for number in range(150)]
    queue.put(*(entry("job", channel) for channel in channels))
    first, second = pages(sdk.client.list_channels, queue_id=queue.id)
    assert len(first) == 100
    assert sorted(first + second) == sorted(channels)


def test_deleting_while_paging_skips_nothing(sdk):
    for name in "abcde":
        sdk.create_queue(name)
    seen = []
    for page in pages(sdk.admin.list_queues, limit=2):
        for item in page:
            seen.append(item.display_name)
            sdk.admin.delete_queue(item.id)
    assert seen == list("edcba")
