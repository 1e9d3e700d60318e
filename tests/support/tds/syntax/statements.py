"""Batches of statements."""

from functools import lru_cache

from support.tds.errors import SqlError, Unsupported
from support.tds.syntax.definitions import DefinitionParser
from support.tds.syntax.tokens import Node

LACKING = ("MERGE", "IF", "WHILE", "WAITFOR", "RAISERROR", "PRINT", "DENY", "REVOKE")


class Parser(DefinitionParser):
    def statements(self):
        found = []
        while self.next.kind != "end":
            if not self.accept(";"):
                found.append(self.statement())
        return found

    def statement(self):
        verb = self.next.keyword
        if verb in ("SELECT", "WITH"):
            return Node("select", query=self.outermost_query())
        if verb in VERBS:
            self.take()
            return VERBS[verb](self)
        raise Unsupported(verb) if verb in LACKING else self.error()

    def insert(self):
        def value():
            return None if self.accept("DEFAULT") else self.expression()

        self.accept("INTO")
        node = Node("insert", name=self.dotted_name(), names=self.column_names(), query=None)
        if not self.accept("VALUES"):
            node.query = self.query(outermost=True)
            return node
        node.rows = self.listed(lambda: self.enclosed_list(value))
        if len(node.rows) > 1000:
            raise SqlError(10738, "The INSERT statement has more than 1000 row values.", 15)
        return node

    def update(self):
        def assignment():
            name = self.name()
            self.expect("=")
            return name, None if self.accept("DEFAULT") else self.expression()

        node = Node("update", name=self.dotted_name())
        self.expect("SET")
        node.assignments = self.listed(assignment)
        node.other = self.source() if self.accept("FROM") else None
        node.where = self.where()
        return node

    def delete(self):
        self.accept("FROM")
        return Node("delete", name=self.dotted_name(), where=self.where())

    def truncate(self):
        self.expect("TABLE")
        return Node("truncate", name=self.dotted_name())

    def set(self):
        if self.accept("TRANSACTION ISOLATION LEVEL"):
            if not (level := self.accept("READ COMMITTED", "SNAPSHOT")):
                raise Unsupported("other isolation levels than READ COMMITTED and SNAPSHOT")
            return Node("set_option", name="ISOLATION", value=level)
        if self.accept("IDENTITY_INSERT"):
            table = self.dotted_name()
            return Node("identity_insert", name=table, on=self.expect("ON", "OFF") == "ON")
        name = self.take().keyword
        if switch := self.accept("ON", "OFF"):
            return Node("set_option", name=name, value=switch == "ON")
        return Node(
            "set_option", name=name, value=self.name() if self.sees_name() else self.integer()
        )

    def transaction(self, kind):
        if not self.accept("TRANSACTION", "TRAN") and kind == "begin":
            raise Unsupported("blocks")
        return Node(kind)

    def execute(self):
        node = Node("execute", into=self.take().text if self.next.kind == "variable" else None)
        if node.into:
            self.expect("=")
        node.name, node.arguments = self.dotted_name(), self.listed(self.primary)
        if any(value.kind not in ("string", "number", "variable") for value in node.arguments):
            raise self.error()
        return node

    def grant(self):
        def right():
            words = [self.take().keyword]
            while self.next.keyword not in (",", "ON", "TO"):
                words.append(self.take().keyword)
            return " ".join(words)

        node = Node("grant", rights=self.listed(right))
        node.name = self.dotted_name() if self.accept("ON") else None
        self.expect("TO")
        node.user = self.name()
        return node

    def backup(self, kind):
        self.expect("DATABASE")
        node = Node(kind, name=self.name())
        self.expect("TO DISK =", "FROM DISK =")
        node.file = self.string()
        self.accept("WITH INIT", "WITH REPLACE")
        return node


VERBS = {
    "INSERT": Parser.insert,
    "UPDATE": Parser.update,
    "DELETE": Parser.delete,
    "TRUNCATE": Parser.truncate,
    "CREATE": Parser.create,
    "ALTER": Parser.alter,
    "DROP": Parser.drop,
    "SET": Parser.set,
    "DECLARE": lambda parser: Node("declare", variables=parser.listed(parser.parameter)),
    "BEGIN": lambda parser: parser.transaction("begin"),
    "COMMIT": lambda parser: parser.transaction("commit"),
    "ROLLBACK": lambda parser: parser.transaction("rollback"),
    "EXEC": Parser.execute,
    "EXECUTE": Parser.execute,
    "USE": lambda parser: Node("use", name=parser.name()),
    "KILL": lambda parser: Node("kill", id=parser.integer()),
    "GRANT": Parser.grant,
    "BACKUP": lambda parser: parser.backup("backup"),
    "RESTORE": lambda parser: parser.backup("restore"),
}


@lru_cache(256)
def parse_batch(text):
    return Parser(text).statements()


def parse_parameters(text):
    """The names and types in a declaration such as sp_executesql takes."""
    parser = Parser(text)
    return parser.listed(parser.parameter) if text.strip() else []


def parse_name(text):
    parser = Parser(text)
    parts = parser.dotted_name()
    if parser.next.kind != "end":
        raise parser.error()
    return parts
