"""DuckDB's tokens, for the statements that its parser does not know or will not hand over."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NoReturn

import duckdb

from lakefeed.errors import UsageError


@dataclass(frozen=True)
class Token:
    kind: str
    text: str
    start: int  # In bytes.

    @property
    def word(self) -> str:
        """The text, in capitals unless its case matters."""
        return self.text.upper() if self.is_name and self.text[0] != '"' else self.text

    @property
    def is_name(self) -> bool:
        return self.kind in ("keyword", "identifier")


def _tokens(sql: str, source: bytes) -> Iterator[Token]:
    found = duckdb.tokenize(sql)
    ends = [start for start, _ in found[1:]] + [len(source)]
    for (start, kind), end in zip(found, ends, strict=False):
        text = source[start:end].decode().rstrip()
        if kind.name == "operator":
            # In a type, ">>" closes two brackets.
            yield from (Token("operator", letter, start + at) for at, letter in enumerate(text))
        elif kind.name != "comment" and text:
            yield Token(kind.name, text, start)


class Cursor:
    """A position in one statement."""

    def __init__(self, source: bytes, tokens: Sequence[Token]) -> None:
        self._source = source
        self._tokens = tokens
        self.at = 0

    def peek(self, ahead: int = 0) -> str:
        at = self.at + ahead
        return self._tokens[at].word if at < len(self._tokens) else ""

    def take(self, *words: str) -> bool:
        found = all(self.peek(ahead) == word for ahead, word in enumerate(words))
        self.at += len(words) if found else 0
        return found

    def expect(self, *words: str) -> None:
        if not self.take(*words):
            self.refuse(" ".join(words))

    def next(self, expected: str) -> Token:
        if not self.peek():
            self.refuse(expected)
        self.at += 1
        return self._tokens[self.at - 1]

    def name(self) -> str:
        if not self.peek() or not self._tokens[self.at].is_name:
            self.refuse("a name")
        text = self.next("a name").text
        if text[0] != '"':
            return text
        if text.count('"') % 2:
            raise UsageError(f"the name {text[:40]} has no closing quote")
        return text[1:-1].replace('""', '"')

    def names(self, separator: str) -> list[str]:
        names = [self.name()]
        while self.take(separator):
            names.append(self.name())
        return names

    def text(self, begin: int, end: int | None = None) -> str:
        """From the token `begin` up to the token `end`, as it was written."""
        tokens = self._tokens[begin:end]
        if not tokens:
            return ""
        stop = tokens[-1].start + len(tokens[-1].text.encode())
        return self._source[tokens[0].start : stop].decode()

    def words(self) -> list[str]:
        """The rest, without what spacing, comments and letter case add."""
        return [token.word for token in self._tokens[self.at :]]

    def refuse(self, expected: str) -> NoReturn:
        found = f"'{self.text(self.at, self.at + 1)[:40]}'" if self.peek() else "the end"
        raise UsageError(f"expected {expected} in the SQL, but found {found}")


def split(sql: str) -> list[Cursor]:
    """A cursor for each statement."""
    sql = sql.removeprefix("\ufeff")
    if "\0" in sql:
        raise UsageError("the SQL holds a NUL character")
    try:
        source = sql.encode()
    except UnicodeEncodeError:
        raise UsageError("the SQL is not UTF-8") from None
    statements: list[list[Token]] = [[]]
    for token in _tokens(sql, source):
        if token.text == ";":
            statements.append([])
        else:
            statements[-1].append(token)
    return [Cursor(source, tokens) for tokens in statements if tokens]
