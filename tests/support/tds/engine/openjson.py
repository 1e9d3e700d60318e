"""OPENJSON with an explicit schema, over an array of arrays."""

import base64
import json
import re

from support.tds.engine.expressions import bind
from support.tds.engine.scope import Source, constant
from support.tds.engine.storage import Column
from support.tds.errors import SqlError, Unsupported
from support.tds.values.collations import code_units
from support.tds.values.types import MAX


def source(node, scope):
    text, long = bind(node.text, scope), scope.type("nvarchar", MAX)
    if text.type.family != "string":
        raise SqlError(8116, f"Argument data type {text.type.name} is invalid for OPENJSON.")
    columns, positions = [], []
    for name, type, path in node.fields:
        if not (position := re.fullmatch(r"\$\[(\d+)\]", path)):
            raise Unsupported(f"the path {path}")
        columns.append(Column(name, scope.type(type.name, *type.sizes), id=len(columns)))
        positions.append(int(position[1]))

    def converted(value, type):
        """As CAST does it, so what is too long is cut. Bytes come from Base64."""
        if not isinstance(value, str):
            return None
        if type.family == "binary":
            return base64.b64decode(value, validate=True)
        return scope.convert(constant(long, code_units(value)), type, explicit=True).get()

    def rows(_):
        try:
            items = json.loads(text.get(), parse_int=str, parse_float=str)
        except ValueError as error:
            raise SqlError(13609, f"JSON text is not properly formatted. {error}") from None
        for item in items:
            yield {c.id: converted(item[positions[c.id]], c.type) for c in columns}

    return Source(node.alias, columns, rows)
