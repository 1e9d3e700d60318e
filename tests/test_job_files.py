"""Job files as people write them, and the commands `sync` and `init`."""

import json
import re
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from support import feed, judge
from support.databases import Sqlite
from support.servers import wait_until
from support.syncing import by_name

ROOT = Path(__file__).parents[1]
HEAD = "source: shop.db\ntarget: lake\n"
COLUMNS = {"id": "int", "no": "text"}


class Shop:
    def __init__(self, folder):
        self.folder = folder
        self.lake = folder / "lake" / "main"
        self.db = Sqlite(folder / "shop.db")
        self.db.create("t", COLUMNS, ["id"], [(1, "007"), (2, "7"), (3, "😀")])

    def run(self, *arguments, env=None):
        return feed.finish(feed.start(*arguments, cwd=self.folder, env=env))

    def sync(self, text, *flags, name="job.yaml", env=None):
        (self.folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return self.run("sync", name, *flags, env=env)

    def results(self, text, *flags, status=0, **options):
        return by_name(feed.result_of(self.sync(text, "--json", *flags, **options), status))

    def mistake(self, text, **options):
        done = self.sync(text, **options)
        assert done.returncode == 2, done.stdout + done.stderr
        assert not (self.folder / "lake").exists()
        return done.stderr

    def ids(self):
        return sorted(row["id"] for row in judge.current(self.lake / "t"))


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path)
    yield shop
    shop.db.close()


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("destinaton: x", "'destinaton' is not a key of a table; the nearest is 'destination'"),
        ("Primary-Key: id", "the nearest is 'primary_key'"),
        ("incremental: id", "the nearest is 'incremental_column'"),
        ("mode: upsrt", "the nearest is 'upsert'"),
        ("expect: {not_nul: [id]}", "the nearest is 'not_null'"),
        ("expect: {range: {id: {minimum: 1}}}", "the nearest is 'min'"),
        ("expect: {max_deletes: lots}", "max_deletes takes a count"),
        ("batch_size: 0", "'batch_size' takes a whole number from 1 up"),
        ("batch_size: 120%", "a share up to 100%"),
        ("timeout: soon", "'timeout' takes a duration"),
        ("trim: maybe", "'trim' takes true or false"),
        ("rename: [[a]]", "rename takes pairs"),
        ("mask: {id: blur}", "mask takes COL=null"),
        ("detect: magic", "detect takes one of"),
        ("exclude: [secret]", "for columns, write 'exclude_columns'"),
        ("filter: 1 = 1; DROP TABLE t", "filter: "),
        ("filter: {where: 'id = ? OR id = ?', params: [1]}", "filter: "),
        ("source: t", "'source' is given twice"),
        ("query: SELECT 1", "give 'source' or 'query', not both"),
        ("table_prefix: ${NOT_THERE}", "NOT_THERE is not set"),
        ("table_prefix: ${oops", "write a variable as ${NAME}"),
        ("exclude: *_old", "put single quotes around"),
    ],
)
def test_a_mistake_has_its_line_and_no_table_is_touched(shop, entry, message):
    error = shop.mistake(f"{HEAD}tables:\n  t:\n  other:\n    source: t\n    {entry}\n")
    assert "job.yaml: line 7: " in error
    assert message in error


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing yet", "the job has no 'source'"),
        ("- a\n- b\n", "a job must be a mapping"),
        (",", "line 1: this is not YAML"),
        (HEAD + "tabels: [t]", "line 3: 'tabels' is not a key of a job; the nearest is 'tables'"),
        (HEAD + "tables: [t]\nsettings: {retries: 1}", "line 4: 'retries' is not a key"),
        (HEAD + "tables:\n\tt:\n", "line 4: this is not YAML"),
        (HEAD + "tables: [t]\n---\ntables: [u]", "a second document"),
        (HEAD + "tables: &a [*a]", "inside its anchor"),
        (HEAD + "tables: " + "[" * 200 + "]" * 200, "100 levels"),
        (HEAD + "defaults: {exclude: [no]}\ntables: [t]", "write 'exclude_columns'"),
        ("source: shop.db\ntarget: LAKE_URL\ntables: [t]", "LAKE_URL is not set"),
        ("source: shpo\ntarget: lake\ntables: [t]", "line 1: the source is not a database"),
        ("source: shop.db\ntarget: o.db\ntables: {t: {mode: history}}", "needs a Delta target"),
        ("source: {engine: pg, pasword: x}\ntarget: lake\ntables: [t]", "nearest is 'password'"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_file_that_is_no_job_is_refused(shop, text, message):
    assert message in shop.mistake(text)


def test_aliases_cannot_grow_a_job_past_its_limit(shop):
    levels = [f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    assert "16 MiB" in shop.mistake("\n".join(["x-0: &a0 [a]", *levels]))


def test_mistakes_in_json_have_lines_and_show_no_password(shop):
    job = {"source": "shop.db", "target": "lake", "tables": {"t": {"mdoe": "upsert"}}}
    assert "line 6: 'mdoe'" in shop.mistake(json.dumps(job, indent=1), name="job.json")
    error = shop.mistake('{\n"source": {"password": "hunter2\n"}}', name="job.json")
    assert "line 2: this is not JSON" in error
    assert "hunter2" not in error


YAML = HEAD + 'tables:\n  t:\n    mode: Force-FULL\n    filter: "\\"no\\" = \'😀\'"\n'
JSON = {"source": "shop.db", "target": "lake", "tables": {"t": {"filter": "\"no\" = '😀'"}}}


@pytest.mark.parametrize("text", [YAML, json.dumps(JSON, indent="\t")], ids=["yaml", "json"])
@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]
)
def test_a_file_runs_however_it_was_saved(shop, text, encoding, newline):
    shop.results(text.replace("\n", newline).encode(encoding))
    assert shop.ids() == [3]


def test_scalars_mean_what_their_key_needs(shop):
    shop.results(
        HEAD
        + """tables:
  t:
    columns: [id, no]
    trim: yes
    filter: {where: '"no" = ? OR id = ?', params: [007, 3]}
"""
    )
    assert shop.ids() == [1, 3]


def test_variables_are_values_and_never_yaml(shop):
    text = "source: shop.db\ntarget: ${WHERE:-lake}\ntables:\n  t:\n    table_suffix: $${a}${ODD}\n"
    results = shop.results(text, env={"ODD": ": [${B} # x"})
    assert results["t"]["destination"] == "main.t${a}: [${B} # x"
    assert (shop.folder / "lake").is_dir()


def test_defaults_and_anchors_give_way_to_an_entry_but_masks_add_up(shop):
    shop.db.run("ALTER TABLE t ADD a text DEFAULT 'a'", "ALTER TABLE t ADD b text DEFAULT 'b'")
    shop.results(
        HEAD
        + """common: &common {mode: upsert, filter: id = 1}
defaults: {where: id = 2, mask: {a: null}, table_prefix: x}
tables:
  - {<<: *common, source: t, filter: id = 3, mask: {b: null}, table_prefix: null}
  - t
"""
    )
    assert judge.query(shop.lake / "t") == [{"id": 3, "no": "😀", "a": None, "b": None}]
    assert judge.current(shop.lake / "xt") == [{"id": 2, "no": "7", "a": None, "b": "b"}]


def test_a_filter_that_left_the_job_does_not_stay_in_force(shop):
    shop.results(HEAD + "tables: {t: {filter: id = 1}}")
    assert "accept" in shop.results(HEAD + "tables: [t]", status=1)["t"]["error"]
    shop.results(HEAD + "tables: [t]", "--accept-changes")
    assert shop.ids() == [1, 2, 3]


def test_a_query_takes_parameters(shop):
    entry = "{query: 'SELECT id FROM t WHERE id > ?', params: [1], key: id, destination: main.t}"
    shop.results(HEAD + f"tables: [{entry}]")
    assert shop.ids() == [2, 3]


def test_a_syncdb_job_with_parts_for_its_databases_runs_as_it_is(pg, mysql, shop):
    pg.create("orders", COLUMNS, ["id"], [(1, "a"), (2, "b")])

    def parts(engine, url):
        found = re.match(r"\w+://([^:@]+):?([^@]*)@([^:]+):(\d+)/(\w+)", url).groups()
        names = ["user", "password", "host", "port", "database"]
        return json.dumps({"engine": engine, **dict(zip(names, found, strict=True))})

    results = shop.results(
        f"""source: {parts("PostgreSQL", pg.url)}
target: {parts("mysql", mysql.url)}
settings: {{batch_size: 50%, verbose: null, retry_delay_seconds: 2.0, use_transaction: true}}
tables:
  orders:
    source: public.orders
    destination: copied
    primary_key: [id]
    order_by: [id DESC]
    count_source_rows: false
"""
    )
    assert (results["orders"]["mode"], results["orders"]["batches"]) == ("append", 2)
    assert mysql.rows("SELECT * FROM copied ORDER BY id") == pg.rows("SELECT * FROM orders")


def test_the_summary_and_progress_name_each_table_and_its_failure(shop):
    text = HEAD + 'tables: {t: {destination: "a\\eb"}, gone: }'
    done = shop.sync(text, "--verbose")
    assert done.returncode == 1
    assert re.search(r"^a\S+b +history +created +3 +1 .* 3 +0 +1 +t$", done.stdout, re.M)
    assert "2 tables, 1 failed, 3 rows written" in done.stdout
    assert re.search(r"\[[12]/2\] t: 3 rows", done.stderr)
    assert "\x1b" not in done.stdout + done.stderr
    quiet = shop.sync(text, "--quiet")
    assert quiet.stdout == ""
    assert re.fullmatch(r"lakefeed: gone: .*\n", quiet.stderr)


def samples(path):
    lines = [line for line in path.read_text().splitlines() if not line.startswith("#")]
    return {name: float(value) for name, value in (line.rsplit(" ", 1) for line in lines)}


def test_metrics_keep_the_last_success_through_failures(shop):
    text = HEAD + """tables: {'a"b': {source: t}}"""
    shop.sync(text, "--prometheus", "m.prom")
    labels = r'{sync="job",table="a\"b",destination="main.t"}'
    first = samples(shop.folder / "m.prom")
    assert first["lakefeed_sync_table_rows_written" + labels] == 3
    assert first['lakefeed_sync_success{sync="job"}'] == 1
    shop.db.run("DROP TABLE t")
    shop.sync(text, "--prometheus", "m.prom")
    second = samples(shop.folder / "m.prom")
    assert second["lakefeed_sync_table_success" + labels] == 0
    (shop.folder / "shop.db").write_bytes(b"no database" * 100)
    shop.sync(text, "--prometheus", "m.prom")
    third = samples(shop.folder / "m.prom")
    assert third['lakefeed_sync_success{sync="job"}'] == 0
    kept = [name for name in first if "last_success" in name]
    assert len(kept) == 2
    assert all(first[name] == second[name] == third[name] for name in kept)


def test_every_finds_new_tables_outlives_failures_and_stops_on_a_signal(shop):
    (shop.folder / "job.yaml").write_text(HEAD + "tables: ['*', missing]")
    process = feed.start("sync", "job.yaml", "--every", "50ms", "--json", cwd=shop.folder)
    wait_until(lambda: judge.commits(shop.lake / "t"))
    shop.db.create("later", COLUMNS, ["id"], [(1, "a")])
    wait_until(lambda: judge.commits(shop.lake / "later"))
    process.send_signal(signal.SIGTERM)
    done = feed.finish(process)
    assert done.returncode == 0
    assert json.loads(done.stdout.splitlines()[0])["ok"] is False


def test_flags_stand_for_a_job(shop):
    shop.db.create("tmp_a", COLUMNS, ["id"])
    flags = ["--exclude", "tmp_*", "--mode", "upsert", "--destination-schema", "a.b"]
    assert shop.run("sync", "shop.db", "lake", *flags, "--table-prefix", "x").returncode == 0
    (table,) = (shop.folder / "lake").glob("[!_]*/*")
    assert (table.name, len(judge.query(table))) == ("xt", 3)
    assert "say it in the file" in shop.run("sync", "job.yaml", "--mode", "upsert").stderr
    assert "no job file" in shop.run("sync", "absent.yaml").stderr
    assert "hunter2" not in shop.run("sync", "postgresql://me:hunter2@db/x").stderr


def test_init_writes_a_job_that_runs_and_holds_no_password(pg, shop):
    names = ["plain", "a: b # c", "x.y", "${HOME}", "*", "line\nbreak", "NULL"]
    for name in names:
        pg.create(name, COLUMNS, ["id"], [(1, "a")])
    pg.run("CREATE TABLE keyless (a int)", "CREATE VIEW seen AS SELECT 1 AS a")
    url = pg.url + ("&" if "?" in pg.url else "?") + "sslpassword=hunter22"
    assert shop.run("init", url).returncode == 0
    text = (shop.folder / "job.yaml").read_text()
    assert "hunter22" not in text
    assert "  public.plain:  # key id\n" in text
    assert "  public.keyless:  # no key" in text
    assert "  # public.seen:" in text
    result = feed.result_of(shop.run("sync", "job.yaml", "--json", env={"SOURCE_URL": url}))
    assert sorted(table["rows_written"] for table in result["tables"]) == [0] + [1] * len(names)
    assert "there already" in shop.run("init", url).stderr


def test_the_examples_run(pg, shop):
    customers = {"id": "int", "email": "text", "password_hash": "text"}
    pg.create("customers", customers, ["id"], [(1, "a@x", "h")])
    pg.create("orders", COLUMNS, ["id"], [(1, "a")])
    env = {"SHOP_URL": pg.url, "LAKEFEED_MASK_KEY": "pepper-pepper"}
    (shop.folder / "shop.env").write_text("".join(f"{k}='{v}'\n" for k, v in env.items()))

    def localized(command):
        command = command.replace("/opt/lakefeed/bin/lakefeed", str(feed.COMMAND))
        command = command.replace("/etc/lakefeed/shop.yaml", str(ROOT / "examples/shop.yaml"))
        return re.sub("/etc/lakefeed|/var/lib/lakefeed", str(shop.folder), command)

    cron = (ROOT / "examples/cron/lakefeed").read_text().splitlines()[-1].split(" ", 6)[6]
    done = subprocess.run(["sh", "-c", localized(cron)], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    (row,) = judge.current(shop.folder / "lake/public/customers")
    assert (list(row), len(row["email"])) == (["id", "email"], 64)

    (shop.folder / "shop.prom").unlink()
    unit = (ROOT / "examples/systemd/lakefeed@.service").read_text().replace("%i", "shop")
    words = shlex.split(localized(re.search("^ExecStart=(.*)", unit, re.M)[1]))
    process = feed.start(*words[1:], cwd=shop.folder, env=env)
    wait_until((shop.folder / "shop.prom").exists)
    process.terminate()
    assert feed.finish(process).returncode == 0
    assert samples(shop.folder / "shop.prom")['lakefeed_sync_success{sync="shop"}'] == 1
