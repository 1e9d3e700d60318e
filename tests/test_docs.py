"""Each page's examples run from top to bottom on a small shop, and its links lead somewhere."""

import os
import re
import shlex
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from azure.core.credentials import AccessToken

import lakefeed
from support.databases import Postgres
from support.docs import shop, spark, terminal
from support.docs.pages import PAGES, ROOT, anchors, commands, examples, links
from support.feed import COMMAND
from support.gateway import Gateway
from support.log_feed import LOGICAL
from support.postgres import PASSWORD, Server
from support.servers import wait_until

# One server serves them all.
pytestmark = pytest.mark.xdist_group("docs")

NOT_CODE = {"text"}
# Of these pages, only plain `lakefeed` commands and the Python run: the rest installs and builds.
BUILDING = {"install.md", "cpp.md"}
# These begin with histories in `lake`.
WITH_LAKE = {"changes.md", "dbt.md", "flowtide.md", "history.md", "python.md", "reading.md"}
# A command with one of these is stopped by SIGTERM after its first line.
ENDLESS = re.compile(r"--follow|--every|lakefeed stream(?!.*--(once|explain))", re.DOTALL)
# A job that shows only some keys gets the others.
JOB = {"source": "${SHOP_URL}", "target": "lake", "tables": "[orders]"}
ADDRESS = re.compile(
    r"(?i)\b(?!sqlite|file)[\w+]+://[^\s\"',]+|\b(?:server|host\w*|dsn|endpoint)\"?\s*[=:]\s*\S+"
)


class Reader:
    """Follows one page. `stand_ins` replace what is far away or endless in its examples."""

    def __init__(self, page, database):
        self.page = page
        self.database = database
        self.run_sql = database.run
        self.stand_ins = {}
        self.buckets = []
        self.exports = []
        self.names = {}

    def follow(self, example):
        code = example.code.replace("postgresql://me@db/shop", self.database.url)
        for text, stand_in in self.stand_ins.items():
            code = code.replace(text, stand_in)
        example = replace(example, code=code)
        if example.language in ("sh", "console"):
            for command, shown in commands(example):
                self.type(command, shown)
        elif example.language == "python":
            exec(compile(self.local(code), example.place, "exec"), self.names)
        elif example.language in NOT_CODE or self.page.name in BUILDING:
            pass
        elif example.file_name:
            self.save(example.file_name, code)
        elif example.language == "yaml":
            rest = [f"{key}: {JOB[key]}\n" for key in JOB if not re.search(f"(?m)^{key}:", code)]
            self.save("part.yaml", code + "".join(rest))
            self.type("lakefeed sync part.yaml")
        else:
            assert example.language == "sql", "say which language this is"
            self.run_sql(self.local(code))

    def local(self, code):
        for address in ADDRESS.findall(code):
            is_ours = "127.0.0.1" in address or address.startswith(tuple(self.buckets))
            assert is_ours, f"{address} needs a stand-in, or a variable such as SHOP_URL"
        return code

    def save(self, name, code):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(self.local(code))

    def type(self, command, shown=None):
        program, *arguments = shlex.split(command, comments=True)
        if self.page.name in BUILDING and (
            program != "lakefeed" or {">", ">>", "|"} & {*arguments}
        ):
            return
        if program == "make":
            assert re.search(f"(?m)^{arguments[0]}:", (ROOT / "Makefile").read_text())
            return
        if program == "export":
            self.exports.append(self.local(command))
            return
        is_endless = bool(ENDLESS.search(command))
        script = "\n".join([*self.exports, "exec " * is_endless + self.local(command)])
        output = terminal.run(script, is_endless)
        assert shown is None or terminal.is_shown_by(shown, output), f"{command} printed\n{output}"
        wait_for_idle_slots(self.database)


def wait_for_idle_slots(database):
    wait_until(lambda: not database.value("SELECT count(*) FROM pg_replication_slots WHERE active"))


def use_store(reader, fixture, monkeypatch):
    store = fixture("s3")
    bucket = f"s3://{store.new_bucket()}/"
    for name, value in store.options.items():
        monkeypatch.setenv(name, value)
    reader.stand_ins["s3://lake/"] = bucket
    reader.buckets.append(bucket)


def use_azure(reader, fixture):
    """Azurite, behind a proxy that takes tokens in place of Entra ID's."""
    store, gateway = fixture("azure"), fixture("azure_gateway")
    token = gateway.issue()["access_token"]
    folder = f"az://{store.new_bucket()}/"
    reader.buckets.append(folder)
    reader.names["login"] = Mock(get_token=Mock(return_value=AccessToken(token, 2**32)))
    reader.stand_ins |= {
        "az://lake/": folder,
        "account_name=acme": f"endpoint={gateway.url}/{store.account}",
        "use_azure_cli=true": f"bearer_token={token}",
        "abfss://Sales@onelake.dfs.fabric.microsoft.com/": folder,
        "DefaultAzureCredential()": f'login, "endpoint": "{gateway.url}/{store.account}"',
    }


def arrange(reader, fixture, monkeypatch):
    """All that a page needs beyond the shop, and all that differs from what it shows."""
    if reader.page.name in WITH_LAKE:
        shop.write_lake(reader.database)
    match reader.page.name:
        case "README.md":
            # The demo prints commands of its own, which must not be taken for further ones.
            reader.stand_ins = {"$ lakefeed": " $ lakefeed", "$ make demo": "$ lakefeed demo"}
        case "changes.md":
            reader.stand_ins["follow=True"] = "follow=False"
        case "python.md":
            reader.stand_ins["on_load=print"] = "on_load=lambda result: False"
        case "expressions.md":
            shop.write_parcels()
            reader.run_sql = assert_keeps_one_parcel
        case "mysql.md":
            mysql = fixture("mysql")
            mysql.run(*shop.TABLES)
            login = f"admin@127.0.0.1:{mysql.server.port}?password_file=password"
            Path("password").write_text(PASSWORD)
            reader.stand_ins = {
                "mysql://me:secret@db:3306/shop": mysql.url,
                "me@db?ssl_ca=ca.pem&password_file=/run/secrets/db": login,
                "shop.items": f"{mysql.name}.items",
            }
        case "sqlserver.md" | "sql2deltalake.md":
            mssql = fixture("mssql")
            mssql.create("orders", {"id": "int", "name": "text"}, ["id"], [(1, "kettle")])
            monkeypatch.setenv("SHOP_URL", mssql.url)
            if reader.page.name == "sql2deltalake.md":
                reader.stand_ins["Server=db,1433;Database=shop;Uid=me;Pwd=secret;Encrypt=yes"] = (
                    mssql.url
                )
            else:
                reader.stand_ins = {"shop": mssql.name, "loader": mssql.user()[0]}
                reader.run_sql = lambda code: mssql.run(*code.splitlines())
        case "spark.md":
            reader.names["spark"] = spark.Session()
            reader.stand_ins['"/lake/'] = '"lake/'
            use_store(reader, fixture, monkeypatch)
        case "sql.md":
            use_store(reader, fixture, monkeypatch)
        case "storage.md":
            use_store(reader, fixture, monkeypatch)
            use_azure(reader, fixture)


def assert_keeps_one_parcel(condition):
    assert len(lakefeed.Table("parcels").to_arrow(where=condition)) == 1


@pytest.fixture(scope="module")
def admin():
    """The examples name databases, roles and slots, so they get a server to themselves."""
    with Server(**LOGICAL) as server:
        database = Postgres(server.create().start(), "postgres")
        yield database
        database.close()


@pytest.fixture
def azure_gateway(azure):
    with Gateway(azure) as started:
        yield started


@pytest.fixture
def database(admin, tmp_path, monkeypatch):
    admin.run("CREATE DATABASE shop", "CREATE DATABASE reports")
    database = Postgres(admin.server, "shop")
    database.run(*shop.TABLES)
    monkeypatch.chdir(tmp_path)
    shop.write_files()
    variables = {
        "PATH": f"{COMMAND.parent}:{os.environ['PATH']}",
        "SHOP_URL": database.url,
        "REPORTS_URL": admin.server.url("reports"),
        "LAKEFEED_MASK_KEY": "test-only-mask-key",
        "HOME": str(tmp_path),
        "LAKEFEED_CACHE_DIR": str(tmp_path / "cache"),
        "DO_NOT_TRACK": "1",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    yield database
    database.close()
    wait_for_idle_slots(admin)
    admin.run("DROP DATABASE shop WITH (FORCE)", "DROP DATABASE reports WITH (FORCE)")


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@each([page for page in PAGES if any(one.language not in NOT_CODE for one in examples(page))])
def test_the_examples_run(page, database, request, monkeypatch):
    reader = Reader(page, database)
    arrange(reader, request.getfixturevalue, monkeypatch)
    code = "".join(example.code for example in examples(page))
    assert [text for text in reader.stand_ins if text not in code] == []
    for example in examples(page):
        try:
            reader.follow(example)
        except Exception as error:
            error.add_note(f"in the example at {example.place}")
            raise


@each(PAGES)
def test_the_links_lead_somewhere(page):
    def is_broken(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return not target.exists() or (anchor and anchor not in anchors(target))

    assert [link for link in links(page) if "://" not in link and is_broken(link)] == []


def test_the_readme_lists_every_page():
    listed = {ROOT / link.partition("#")[0] for link in links(PAGES[0])}
    assert [page.name for page in PAGES[1:] if page not in listed] == []


@pytest.mark.parametrize(
    "code",
    [
        "lakefeed read s3://bucket/t",
        "lakefeed doctor 'postgresql://me@elsewhere/shop'",
        "lakefeed doctor 'Server=elsewhere;Uid=me'",
        "source: {host: elsewhere}",
    ],
)
def test_an_example_that_names_another_host_is_not_run(code):
    with pytest.raises(AssertionError, match="needs a stand-in"):
        Reader(PAGES[0], SimpleNamespace(run=None)).local(code)
