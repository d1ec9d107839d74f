"""/metrics, as Prometheus's own parser reads it."""

import pytest
from e2b import Sandbox
from prometheus_client.parser import text_string_to_metric_families

from functional.support import OWN, UNKNOWN_KEY, http_client, new_key, output, unique

pytestmark = pytest.mark.appliance


def scrape(rig, key):
    with http_client(rig) as http:
        reply = http.get("/metrics", headers={"Authorization": f"Bearer {key}"})
    assert reply.headers["content-type"].startswith("text/plain; version=0.0.4")
    families = list(text_string_to_metric_families(reply.text))
    assert all(each.type != "unknown" and each.documentation for each in families)
    return {
        (each.name.removeprefix("redoubt_"), *each.labels.values()): each.value
        for family in families
        for each in family.samples
    }


def test_the_figures_follow_what_is_done(rig, new_team):
    team = new_team(sandboxes=3)
    before = scrape(rig, rig.key)
    sandbox = Sandbox.create(api_key=team.key)
    output(sandbox, "true")
    after = scrape(rig, rig.key)
    for name in (
        ("events_total", "command.start"),
        ("events_total", "sandbox.created"),
        ("create_seconds_count",),
        ("create_seconds_bucket", "+Inf"),
        ("team_sandboxes", team.name),
    ):
        assert after[name] - before.get(name, 0) == 1, name
    assert after["create_seconds_sum",] > before["create_seconds_sum",]
    buckets = [value for name, value in after.items() if name[0] == "create_seconds_bucket"]
    assert buckets == sorted(buckets)
    assert after["team_memory_bytes", team.name] == sandbox.get_info().memory_mb << 20
    assert after["team_quota_sandboxes", team.name] == 3
    assert ("team_quota_cpus", team.name) not in after
    assert (after["ready",], after["sandboxes", "running"] >= 1) == (1, True)


def test_a_key_sees_its_own_team_whatever_that_is_called(rig):
    name = unique('a"} 1 \\n é')
    _, made = rig.request("POST", f"{OWN}/teams", {"name": name})
    try:
        seen = scrape(rig, new_key(rig, name, "read-only")["key"])
        assert [each[1] for each in seen if each[0] == "team_sandboxes"] == [name]
    finally:
        assert rig.request("DELETE", f"{OWN}/teams/{made['teamID']}")[0] == 204
    with http_client(rig) as http:
        for headers in ({}, {"Authorization": f"Bearer {UNKNOWN_KEY}"}):
            assert http.get("/metrics", headers=headers).status_code == 401
