"""A keyed table of a database as a stream's output. The state is one of its watermarks."""

import json
from collections.abc import Sequence
from dataclasses import asdict

from lakefeed import _engine
from lakefeed._arguments import encode
from lakefeed._notices import log_notices
from lakefeed._quoting import literal, quoted
from lakefeed.errors import DataError, Error, RetryableError, UsageError
from lakefeed.rows import Rows
from lakefeed.sql.assignment import Assignment, as_new_columns
from lakefeed.sql.catalog import Database
from lakefeed.sql.connection import Column, Connection
from lakefeed.sql.incremental.work import WEIGHT, Kept, Work, difference, netted, with_sign
from lakefeed.sql.outputs.base import Output, State, Written
from lakefeed.sql.statements import Insert


class DatabaseOutput(Output):
    """Holds the table's lock, and one transaction, until it is closed."""

    def __init__(
        self, connection: Connection, database: Database, insert: Insert, key: Sequence[str]
    ) -> None:
        self._connection = connection
        self._insert = insert
        self._key = list(key)
        self._name = ".".join(insert.path)
        self._mark = "lakefeed:stream:" + ".".join(insert.path[1:])
        *schema, name = insert.path[1:]
        if len(schema) > 1:
            raise UsageError(f"{self._name} has too many parts; write database.schema.table")
        if not key:
            raise UsageError(f"{self._name} is in a database, so it needs --key")
        where = {"locator": database.locator, "schema": "".join(schema), "table": name}
        self._locator = database.locator
        self._sink = _engine.KeyedOutput(encode(where | dict(connection.limits)))
        try:
            self.state, self._rows = _parsed(self._sink.watermark(self._mark))
        except BaseException:
            self.close()
            raise

    def has_rows(self) -> bool:
        if not self._sink.exists():
            return False
        query = f"SELECT COUNT(*) AS n FROM {self._sink.quoted_name()}"
        counted = Rows(_engine.query_rows(encode({"source": self._locator, "query": query})))
        return int(counted.to_arrow()[0][0].as_py()) > 0

    def was_edited(self) -> bool:
        """Only the number of rows shows it, which each write checks."""
        return False

    def assignments(self, columns: Sequence[Column]) -> list[Assignment]:
        assignments = as_new_columns(columns, self._insert.columns)
        names = {each.name.lower(): each.name for each in assignments}
        if missing := [name for name in self._key if name.lower() not in names]:
            known = ", ".join(names.values())
            raise UsageError(f"the key has no column '{missing[0]}'; the columns are {known}")
        self._key = [names[name.lower()] for name in self._key]
        return assignments

    def apply(self, work: Work, changes: str, state: State, force: bool) -> Written:
        columns = self._connection.columns(changes)[:-1]
        kept = work.keep(netted(changes, columns))
        [(more,)] = self._connection.run(f"SELECT coalesce(sum({WEIGHT}), 0) FROM {kept.name}")
        if not kept.rows and not force:
            return self.unchanged()
        return self._write(kept, self._rows + more, state)

    def replace(self, work: Work, rows: str, state: State, force: bool) -> Written:
        new = work.keep(rows)
        columns = self._connection.columns(new.sql)
        old = self._stored_rows(work, columns)
        self._check_key(new.sql)
        if old is None:
            self._send(new.sql, replace=True)
            return self._commit(new.rows, state, Written(True, None, new.rows))
        changes = work.keep(netted(difference(new.sql, old.sql), columns))
        if not changes.rows and not force:
            return self.unchanged()
        return self._write(changes, new.rows, state)

    def close(self) -> None:
        self._sink.close()

    def _stored_rows(self, work: Work, columns: Sequence[Column]) -> Kept | None:
        """In the query's types. None if the table lacks a column, or has what they cannot hold."""
        if not self._sink.exists():
            return None
        file = self._connection.scratch_file(".parquet")
        values = (f"CAST({quoted(c.name)} AS {c.type}) AS {quoted(c.name)}" for c in columns)
        try:
            self._sink.save(str(file))
            stored = work.keep(
                f"SELECT {', '.join(values)} FROM read_parquet({literal(str(file))})"
            )
            self._check_key(stored.sql)
        except RetryableError:
            raise
        except Error as error:
            log_notices(
                [f"all rows of {self._name} are replaced, as they cannot be compared: {error}"]
            )
            return None
        finally:
            file.unlink(missing_ok=True)
        return stored

    def _write(self, changes: Kept, expected_rows: int, state: State) -> Written:
        added, gone = with_sign(changes, 1), with_sign(changes, -1)
        self._check_key(added)
        self._send(added, replace=False)
        key = ", ".join(map(quoted, self._key))
        vanished = f"SELECT {key} FROM ({gone}) EXCEPT SELECT {key} FROM ({added})"
        with self._connection.reader(vanished) as keys:
            self._sink.delete_keys(keys.__arrow_c_stream__())
        [(inserted,)] = self._connection.run(f"SELECT count(*) FROM ({added})")
        written = Written(True, None, inserted, changes.rows - inserted)
        return self._commit(expected_rows, state, written)

    def _send(self, sql: str, replace: bool) -> None:
        with self._connection.reader(sql) as rows:
            self._sink.write(rows.__arrow_c_stream__(), self._key, replace)

    def _commit(self, expected_rows: int, state: State, written: Written) -> Written:
        rows = self._sink.apply()
        if rows != expected_rows:
            raise DataError(
                f"{self._name} would have {rows:,} rows where the query has {expected_rows:,}; "
                f"the key ({', '.join(self._key)}) must tell them apart in the database too"
            )
        log_notices(self._sink.commit(self._mark, json.dumps(asdict(state) | {"rows": rows})))
        return written

    def _check_key(self, rows: str) -> None:
        key = [quoted(name) for name in self._key]
        found = self._connection.run(
            f"SELECT CAST(row({', '.join(key)}) AS VARCHAR), count(*) FROM ({rows})"
            f" GROUP BY {', '.join(key)} HAVING count(*) > 1 OR {' IS NULL OR '.join(key)} IS NULL"
            " LIMIT 1"
        )
        for value, count in found:
            fault = f"{count:,} rows have" if count > 1 else "a row has"
            raise DataError(
                f"{fault} the key {value[:200]}; {self._name} needs a --key that is unique and "
                "never NULL"
            )


def _parsed(watermark: str | None) -> tuple[State | None, int]:
    try:
        facts = json.loads(watermark or "")
        versions = {str(table): int(version) for table, version in facts["versions"].items()}
        return State(int(facts["query"]), int(facts["basis"]), versions), int(facts["rows"])
    except (ValueError, KeyError, TypeError, AttributeError):
        return None, 0
