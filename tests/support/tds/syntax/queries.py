"""SELECT."""

from support.tds.errors import SqlError, Unsupported
from support.tds.syntax.expressions import ExpressionParser
from support.tds.syntax.tokens import Node

JOINS = {
    ",": "cross",
    "CROSS JOIN": "cross",
    "JOIN": "inner",
    "INNER JOIN": "inner",
    "LEFT JOIN": "left",
    "LEFT OUTER JOIN": "left",
}
LACKING = ("DISTINCT", "INTO", "UNION", "EXCEPT", "INTERSECT", "RIGHT", "FULL")


class QueryParser(ExpressionParser):
    def outermost_query(self):
        """Only this one may have common table expressions, a free ORDER BY and query hints."""
        common = self.listed(self.common_table) if self.accept("WITH") else []
        node = self.query(outermost=True)
        node.common = common
        if self.accept("OPTION"):
            self.skip_parentheses()
        return node

    def common_table(self):
        name, names = self.name(), self.column_names()
        self.expect("AS")
        return Node("derived", alias=name, names=names, query=self.enclosed(self.query))

    def column_names(self):
        return self.enclosed_list(self.name) if self.sees("(") else None

    def refuse_lacking(self):
        if self.next.keyword in LACKING:
            raise Unsupported(f"a query with {self.next.keyword}")

    def query(self, outermost=False):
        self.expect("SELECT")
        self.refuse_lacking()
        node = Node("query", common=[], top=self.primary() if self.accept("TOP") else None)
        node.items = self.listed(self.select_item)
        node.sources = self.sources() if self.accept("FROM") else []
        node.where = self.where()
        node.groups = self.listed(self.expression) if self.accept("GROUP BY") else []
        node.having = self.condition() if node.groups and self.accept("HAVING") else None
        self.refuse_lacking()
        node.order = self.order()
        if node.order and not (outermost or node.top):
            message = "The ORDER BY clause is invalid in views, derived tables and subqueries, "
            raise SqlError(1033, message + "unless TOP, OFFSET or FOR XML is also specified.", 15)
        return node

    def where(self):
        return self.condition() if self.accept("WHERE") else None

    def select_item(self):
        if self.accept("*"):
            return Node("star", table=None)
        if [token.keyword for token in self.tokens[self.at + 1 : self.at + 3]] == [".", "*"]:
            node = Node("star", table=self.name())
            self.expect(". *")
            return node
        return Node("item", value=self.expression(), alias=self.alias())

    def alias(self):
        return self.name() if self.accept("AS") or self.sees_name() else None

    def sources(self):
        sources, join = [], "cross"
        while join:
            source = self.source()
            source.join, source.on = join, None
            if join != "cross":
                self.expect("ON")
                source.on = self.condition()
            sources.append(source)
            join = JOINS.get(self.accept(*JOINS))
        return sources

    def source(self):
        if self.accept("( VALUES"):
            node = Node("values", rows=self.listed(lambda: self.enclosed_list(self.expression)))
            self.expect(")")
        elif self.sees("("):
            node = Node("derived", query=self.enclosed(self.query))
        elif self.accept("CHANGETABLE ( CHANGES"):
            node = Node("changes", name=self.dotted_name())
            self.expect(",")
            node.since = self.primary()
            if node.since.kind not in ("number", "variable", "null"):
                raise self.error()
            self.expect(")")
        elif self.accept("OPENJSON"):
            node = Node("json", text=self.enclosed(self.expression))
            self.expect("WITH")
            node.fields = self.enclosed_list(lambda: (self.name(), self.data_type(), self.string()))
        else:
            node = Node("named", name=self.dotted_name(), alias=self.alias())
            if node.name[0] == "sys":
                self.accept("WITH ( NOLOCK )")
            node.index = self.hint()
            return node
        node.alias = self.alias()
        if not node.alias:
            raise self.error()
        node.names = self.column_names()
        return node

    def hint(self):
        """The index that it asks for. Any other hint, such as NOLOCK, fails the test."""
        if not self.accept("WITH (", "("):
            return None
        if not self.accept("INDEX ( 1 ) )"):
            raise Unsupported(f"the hint {self.next.text}")
        return 1
