"""Input past a fixed limit is refused by name, within a cap on memory and processor time."""

import gzip
import json
import subprocess
import sys

import pyarrow as pa
import pytest

import lakefeed
from support.feed import COMMAND, finish

MIB = 2**20
# Prints the command's peak memory last. A small program starts it, as a child's peak includes its
# parent's size.
CAPPED = """
import resource, subprocess, sys
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
status = subprocess.run(sys.argv[1:]).returncode
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
sys.exit(status)
"""


def refusal(*command, most_bytes=512 * MIB):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    done = finish(subprocess.Popen([sys.executable, "-c", CAPPED, *map(str, command)], **pipes))
    assert done.returncode in (1, 2), done.stderr
    assert int(done.stdout.split()[-1]) < most_bytes
    return done.stderr


@pytest.fixture
def table(target):
    lakefeed.write(target, pa.table({"id": [1]}))
    return target


def next_commit(table):
    return table / "_delta_log" / f"{1:020}.json"


@pytest.mark.parametrize(("kind", "size"), [("binary", 2**30 + 1), ("large_binary", 2**33)])
@pytest.mark.parametrize("nested", [False, True])
def test_one_value(target, kind, size, nested):
    # The mapping is never touched, so it takes no memory.
    program = f"""if True:
        import mmap, lakefeed, pyarrow as pa
        offsets = pa.array([0, {size}], pa.int32() if {kind == "binary"} else pa.int64())
        data = pa.py_buffer(mmap.mmap(-1, {size}, prot=mmap.PROT_READ, flags=mmap.MAP_PRIVATE))
        values = pa.Array.from_buffers(pa.{kind}(), 1, [None, offsets.buffers()[1], data])
        values = pa.StructArray.from_arrays([values], ["inner"]) if {nested} else values
        lakefeed.write({str(target)!r}, pa.table({{"v": values}}))
    """
    assert "'v' has a value over the limit of 1 GiB" in refusal(sys.executable, "-c", program)
    assert not target.exists()


@pytest.mark.parametrize(("name", "head"), [("a.csv.gz", b"id,v\n1,"), ("a.jsonl.gz", b'{"v":"')])
def test_one_row_of_a_file(tmp_path, target, name, head):
    (tmp_path / name).write_bytes(gzip.compress(head) + gzip.compress(b"x" * MIB) * 200)
    message = refusal(COMMAND, "write", tmp_path / name, target, most_bytes=768 * MIB)
    assert "exceeds 64.0 MiB" in message


def test_one_action_of_the_log(table):
    with next_commit(table).open("wb") as commit:
        commit.write(b'{"commitInfo":{}}\n{"add":"')
        commit.truncate(2**33)
    assert "256 MiB for one action" in refusal(COMMAND, "info", table)


@pytest.mark.parametrize("levels", [101, 100_000])
def test_the_nesting_of_a_schema(table, levels):
    kind = '{"type":"array","containsNull":true,"elementType":' * levels + '"long"' + "}" * levels
    schema = f'{{"type":"struct","fields":[{{"name":"a","type":{kind},"nullable":true}}]}}'
    metadata = {"id": "x", "schemaString": schema, "partitionColumns": []}
    next_commit(table).write_text(json.dumps({"metaData": metadata}))
    assert "100 levels" in refusal(COMMAND, "info", table)


@pytest.mark.parametrize("levels", [201, 50_000])
def test_the_nesting_of_an_expression(table, levels):
    where = "(" * levels + "id = 1" + ")" * levels
    assert "200 levels" in refusal(COMMAND, "read", table, "--where", where)


def test_the_size_of_a_job(tmp_path):
    job = tmp_path / "job.yaml"
    levels = [f"x-{n}: &a{n} [{f'*a{n - 1}, ' * 9}*a{n - 1}]" for n in range(1, 40)]
    job.write_text("\n".join(["x-0: &a0 [a]", *levels]))
    assert "16 MiB" in refusal(COMMAND, "sync", job)
    with job.open("w") as file:
        file.truncate(2**33)
    assert "16 MiB" in refusal(COMMAND, "sync", job)
