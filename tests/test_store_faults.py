"""Stores that fail, behind a proxy that makes them."""

import json
import random
import signal
import threading

import pyarrow as pa
import pytest

import lakefeed
from support import judge
from support.feed import counts, finish, result_of, run, start
from support.gateway import Faults
from support.http_mock import Reply, json_reply, xml_error
from support.store_fixtures import StoreFeed, on
from support.stores import flags
from support.tables import many_rows, one_change_of_each_kind, three_rows

ROW = pa.table({"id": [1]})


def large():
    generator = random.Random(1)
    return pa.table({"blob": [generator.randbytes(16_384) for _ in range(64 * 17)]})


def test_nothing_is_lost_or_repeated_under_random_faults(sqlite, place, gateway, identity):
    gateway.rule = faults = Faults(gateway, seed=7)
    options = gateway.login_at(identity) | {"max_retries": "30"}
    feed = StoreFeed(sqlite, place, options)
    many_rows(sqlite, 3000)
    assert feed.load()["inserted"] == 3000
    for step in range(1, 12):
        sqlite.run(f"UPDATE t SET n = 0 WHERE id = {step}", f"DELETE FROM t WHERE id = 9{step}")
        result = feed.load()
        assert (result["version"], counts(result), result["notices"]) == (step, (0, 1, 1), [])
    assert len(feed.history()) == 3000 + 2 * 11
    feed.assert_exact()
    data = large()
    lakefeed.write(place.url + "2", data, storage_options=options, workers=1)
    assert lakefeed.Table(place.url + "2", storage_options=options).to_arrow().equals(data)
    assert faults.used >= set(Faults.KINDS)


def test_every_reply_of_an_upload_and_its_commit_is_lost_once(place, gateway):
    lost = set()

    def lose_first_reply(request):
        reply = gateway.pass_on(request)
        name = request.method, request.target, request.headers.get("content-range")
        if not request.writes or name in lost:
            return reply
        return lost.add(name)

    gateway.rule = lose_first_reply
    data = large()
    assert lakefeed.write(place.url, data, storage_options=gateway.options, workers=1).version == 0
    assert pa.Table.from_pylist(judge.query(place.download())).equals(data)


def test_a_commit_that_lost_the_race_and_its_reply_takes_the_next_version(place, gateway, store):
    lakefeed.write(place.url, ROW, storage_options=store.options)

    def rival_first(request):
        if not request.commits:
            return gateway.pass_on(request)
        gateway.rule = gateway.pass_on
        lakefeed.write(place.url, pa.table({"id": [2]}), storage_options=store.options)
        return None

    gateway.rule = rival_first
    assert (
        lakefeed.write(place.url, pa.table({"id": [3]}), storage_options=gateway.options).version
        == 2
    )
    assert sorted(row["id"] for row in judge.query(place.download())) == [1, 2, 3]


@pytest.mark.parametrize("lands", [False, True])
def test_an_outage_at_the_commit_keeps_its_files(store_feed, gateway, lands):
    three_rows(store_feed.db)
    store_feed.load()
    one_change_of_each_kind(store_feed.db)

    def fail_from_the_commit_on(request):
        if not request.commits:
            return gateway.pass_on(request)
        # Deletes still work, so a clean-up would do its harm.
        gateway.rule = lambda later: gateway.pass_on(later) if later.method == "DELETE" else None
        if lands:
            gateway.pass_on(request)
        return None

    gateway.rule = fail_from_the_commit_on
    assert "not known whether" in result_of(finish(store_feed.start()), 75)["error"]
    gateway.rule = gateway.pass_on
    assert store_feed.load()["kind"] == ("none" if lands else "incremental")
    assert len(store_feed.history()) == 6
    store_feed.assert_exact()


@on("s3")
@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("write FILE TABLE --mode append", 1),
        ("update TABLE --set id=id+1", 1),
        ("alter TABLE --add n=long", 1),
        ("write FILE TABLE --mode append --txn-app-id job --txn-version 1", 75),
        ("write FILE TABLE --mode overwrite", 75),
        ("write FILE TABLE --mode upsert --key id", 75),
        ("delete TABLE --where id=1", 75),
    ],
)
def test_an_unknown_commit_is_worth_retrying_only_if_that_is_safe(
    place, gateway, tmp_path, command, status
):
    lakefeed.write(place.url, ROW, storage_options=gateway.options)
    (tmp_path / "rows.csv").write_text("id\n2\n")

    def fail_after_the_commit(request):
        reply = gateway.pass_on(request)
        if not request.commits:
            return reply
        gateway.rule = lambda _: None
        return None

    gateway.rule = fail_after_the_commit
    words = [{"FILE": tmp_path / "rows.csv", "TABLE": place.url}.get(w, w) for w in command.split()]
    error = result_of(run(*words, "--json", *flags(gateway.options)), status)["error"]
    assert "not known whether version 1 " in error
    assert ("--txn-app-id" in error, "run again" in error) == (status == 1, False)


@on("s3")
@pytest.mark.parametrize("target", ["", "/delta"])
def test_an_outage_does_not_hide_the_folder_of_sql2deltalake(sqlite, place, gateway, target):
    three_rows(sqlite)
    place.url += target
    gateway.rule = lambda r: None if r.names("lake/t/meta/") else gateway.pass_on(r)
    result_of(finish(StoreFeed(sqlite, place, gateway.options).start()), 75)
    assert place.names() == []


@on("s3")
def test_the_commit_of_a_killed_load_may_land_late(store_feed, gateway):
    three_rows(store_feed.db)
    store_feed.load()
    one_change_of_each_kind(store_feed.db)
    held = []

    def hold_the_first_commit(request):
        if request.commits and not held:
            held.append(request)
            process.kill()
            return None
        if request.commits:
            gateway.pass_on(held[0])
        return gateway.pass_on(request)

    gateway.rule = hold_the_first_commit
    process = store_feed.start()
    assert finish(process).returncode == -signal.SIGKILL
    assert store_feed.load()["kind"] == "none"
    assert len(store_feed.history()) == 6
    store_feed.assert_exact()


def test_tokens_are_replaced_in_the_middle_of_a_load(sqlite, place, gateway, identity):
    def expire_at_each_write(request):
        if request.writes and request.target not in expired:
            expired.add(request.target)
            gateway.expire_tokens()
        return gateway.pass_on(request)

    expired = set()
    gateway.rule = expire_at_each_write
    three_rows(sqlite)
    feed = StoreFeed(sqlite, place, gateway.login_at(identity))
    assert feed.load()["notices"] == []
    assert len(gateway.issued) == 1 + len(expired) > 5
    feed.assert_exact()


@on("azure")
@pytest.mark.parametrize(("seconds", "renews"), [(3600, False), (0, True)])
def test_a_token_is_kept_until_its_time_is_nearly_up(place, gateway, identity, seconds, renews):
    identity.answer = lambda _: json_reply(gateway.issue(seconds))
    lakefeed.write(place.url, ROW, storage_options=gateway.login_at(identity))
    assert (len(gateway.issued) > 1) == renews


def test_a_store_that_ignores_the_condition_is_refused(place, gateway, store):
    def unconditional(request):
        if not request.writes:
            return gateway.pass_on(request)
        key = request.query.get("name") or request.path.split(f"{place.bucket}/")[1]
        store.put(place.bucket, key, request.body)
        return Reply(200)

    gateway.rule = unconditional
    with pytest.raises(lakefeed.UsageError, match="does not enforce create-if-absent"):
        lakefeed.write(place.url, ROW, storage_options=gateway.options)
    assert place.names() == []


def test_a_failed_upload_is_aborted(place, gateway, store):
    def refuse_the_second_part(request):
        if len(request.body) > 1 << 20 and next(parts) > 0:
            return xml_error(400, "QuotaExceeded")
        return gateway.pass_on(request)

    parts = iter(range(100))
    gateway.rule = refuse_the_second_part
    with pytest.raises(lakefeed.Error, match="the store refused"):
        lakefeed.write(place.url, large(), storage_options=gateway.options, workers=1)
    assert place.names() == []
    if store.scheme == "s3":
        (begun,) = (r.path.split("/", 2)[2] for r in gateway.seen if "uploads" in r.query)
        assert "Uploads" not in store.client.list_multipart_uploads(
            Bucket=place.bucket, Prefix=begun
        )
    if store.scheme == "gs":
        assert any(r.method == "DELETE" and "upload_id" in r.query for r in gateway.seen)


@on("s3")
def test_an_error_inside_a_successful_completion_is_retried(place, gateway):
    def fail_late(request):
        if request.method != "POST" or "uploadId" not in request.query:
            return gateway.pass_on(request)
        gateway.rule = gateway.pass_on
        return xml_error(200, "InternalError")

    gateway.rule = fail_late
    lakefeed.write(place.url, large(), storage_options=gateway.options, workers=1)
    assert gateway.rule != fail_late
    assert judge.query(place.download(), "SELECT count(*) n FROM t") == [{"n": 64 * 17}]


@on("gcs")
def test_google_may_keep_only_the_start_of_a_chunk(place, gateway):
    def keep_a_mebibyte(request):
        if request.headers.get("content-range", "").startswith("bytes 0-"):
            request.body = request.body[: 1 << 20]
            request.headers["content-length"] = str(1 << 20)
            request.headers["content-range"] = f"bytes 0-{(1 << 20) - 1}/*"
        return gateway.pass_on(request)

    gateway.rule = keep_a_mebibyte
    data = large()
    lakefeed.write(place.url, data, storage_options=gateway.options, workers=1)
    assert pa.Table.from_pylist(judge.query(place.download())).equals(data)


@on("s3")
def test_a_bucket_in_another_region_is_followed(place, gateway):
    def only_in_ireland(request):
        if "/eu-west-1/" in request.headers["authorization"]:
            return gateway.pass_on(request)
        return xml_error(301, "PermanentRedirect", **{"x-amz-bucket-region": "eu-west-1"})

    gateway.rule = only_in_ireland
    lakefeed.write(place.url, ROW, storage_options=gateway.options)
    assert sum("/us-east-1/" in r.headers["authorization"] for r in gateway.seen) == 1


@on("s3")
@pytest.mark.parametrize("part", ["part-", ".checkpoint.", "deletion_vector"])
def test_an_outage_is_not_taken_for_damage(place, gateway, store, part):
    options = {"storage_options": store.options}
    lakefeed.write(place.url, pa.table({"id": range(100)}), deletion_vectors=True, **options)
    lakefeed.Table(place.url, **options).delete("id = 1")
    lakefeed.Table(place.url, **options).checkpoint()
    gateway.rule = lambda r: xml_error(503, "SlowDown") if r.names(part) else gateway.pass_on(r)
    done = run("read", place.url, *flags(gateway.options))
    assert done.returncode == 75
    assert "busy or failing" in done.stderr
    assert "damaged" not in done.stderr


@on("s3")
@pytest.mark.parametrize("silent_for", ["_last_checkpoint", "part-"])
def test_a_silent_store_times_out_or_is_interrupted(place, gateway, store, silent_for):
    lakefeed.write(place.url, ROW, storage_options=store.options)
    asked, over = threading.Event(), threading.Event()

    def stay_silent(request):
        if not request.names(silent_for):
            return gateway.pass_on(request)
        asked.set()
        over.wait()
        return None

    gateway.rule = stay_silent
    try:
        process = start("read", place.url, *flags(gateway.options | {"read_timeout": "1h"}))
        assert asked.wait(60)
        process.send_signal(signal.SIGINT)
        assert finish(process).returncode == 130
        impatient = gateway.options | {"read_timeout": "900ms", "max_retries": "0"}
        done = run("read", place.url, *flags(impatient))
        assert (done.returncode, "did not answer in time" in done.stderr) == (75, True)
    finally:
        over.set()


def refusal(feed, *secrets, status=2):
    done = finish(feed.start())
    assert done.returncode == status, done.stderr
    (line,) = done.stderr.splitlines()
    assert line == "lakefeed: " + json.loads(done.stdout)["error"]
    assert len(line) < 400
    assert not any(secret in line for secret in secrets)
    return line


def test_a_wrong_key(sqlite, place, gateway, store):
    three_rows(sqlite)
    wrong = "d3JvbmctdGVzdC1vbmx5LWtleQ=="
    name = {"s3": "AWS_SECRET_ACCESS_KEY", "az": "AZURE_STORAGE_ACCOUNT_KEY"}.get(store.scheme)
    if not name:
        gateway.expire_tokens()
    options = gateway.options | {name or "GOOGLE_BEARER_TOKEN": wrong}
    assert "check the " in refusal(StoreFeed(sqlite, place, options), wrong)


def test_a_missing_bucket(place, store):
    done = run("info", f"{store.scheme}://no-such-bucket/t", *flags(store.options))
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2
    assert "'no-such-bucket'" in line
    assert "check the URL, or create it" in line


def test_a_missing_right(sqlite, place, gateway, store):
    three_rows(sqlite)
    if store.scheme == "s3":
        keys = store.temporary_keys("s3:GetObject", "s3:ListBucket")
        given = {"access_key_id": keys["AccessKeyId"], "secret_access_key": keys["SecretAccessKey"]}
        given["session_token"] = keys["SessionToken"]
    elif store.scheme == "az":
        given = {"sas_token": store.sas("rl")}
    else:
        given = {"bearer_token": "test-only-reader"}
        denial = json_reply({"error": {"message": "test-only-reader may not create"}}, 403)
        gateway.rule = lambda request: denial if request.writes else gateway.pass_on(request)
    line = refusal(StoreFeed(sqlite, place, gateway.address | given), *given.values())
    assert "cannot write" in line
    assert "access is denied" in line


@on("s3")
def test_a_server_that_is_no_store(store_feed, gateway):
    three_rows(store_feed.db)
    gateway.rule = lambda _: Reply(200, b"<html>Welcome</html>")
    done = run("info", store_feed.target, *flags(gateway.options))
    assert "check the endpoint" in done.stderr


@on("s3")
@pytest.mark.parametrize(
    ("path", "options", "expected"),
    [
        ("s3://id:hunter2@b/t", {}, "not in the URL"),
        ("s3://b/t?X-Amz-Signature=hunter2", {}, "holds a signature"),
        ("s3:///t", {}, "names no bucket"),
        ("s3://b--x-s3/t", {}, "directory buckets"),
        ("s3://b/t", {"secret_key": "hunter2"}, "no storage option 'secret_key'"),
        ("s3://b/t", {"timeout": "soon"}, "takes a duration"),
        ("s3://b/t", {"AWS_SESSION_TOKEN": "hunter2\nx: y"}, "control character"),
        ("s3://b/t", {"AWS_ENDPOINT_URL": "hunter2"}, "not an http or https URL"),
    ],
)
def test_bad_addresses_and_options(gateway, path, options, expected):
    done = run("info", path, *flags(gateway.options | options))
    assert (done.returncode, expected in done.stderr) == (2, True), done.stderr
    assert "hunter2" not in done.stderr
    assert gateway.seen == []
