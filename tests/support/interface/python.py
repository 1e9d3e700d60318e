"""What the public modules name in `__all__`, with signatures, fields and methods.

Each optional parameter is a member of its own, so that adding one changes no other.
"""

import dataclasses
import importlib
import inspect
import pkgutil
import re
from enum import Enum
from inspect import Parameter
from typing import Literal, Protocol, get_args, get_origin, is_typeddict

import lakefeed.compat
from lakefeed.spark.options import NAMES as SPARK_OPTIONS

PROTOCOLS = {"__arrow_c_schema__", "__arrow_c_stream__", "__bool__", "__enter__", "__truediv__"}


def _modules():
    found = pkgutil.walk_packages(lakefeed.compat.__path__, "lakefeed.compat.")
    names = ["lakefeed", "lakefeed.sql", "lakefeed.spark", *(each.name for each in found)]
    return map(importlib.import_module, names)


def _choices(name, annotation):
    if get_origin(annotation) is Literal:
        return [f"{name}: {choice!r}" for choice in get_args(annotation)]
    return [choice for part in get_args(annotation) for choice in _choices(name, part)]


def _keys(typed_dict):
    for name, annotation in typed_dict.__annotations__.items():
        yield f"{name}=..."
        yield from _choices(name, annotation)


def _shown(default):
    return repr(default.value if isinstance(default, Enum) else default)


def _call(function):
    required, position = [], 0
    for name, each in inspect.signature(function).parameters.items():
        if name == "self" or name.startswith("_"):
            continue
        if each.kind is Parameter.VAR_KEYWORD:
            options = [part for part in get_args(each.annotation) if is_typeddict(part)]
            yield from _keys(*options) if options else ["**"]
            continue
        position += 1
        by_name = each.kind is Parameter.KEYWORD_ONLY
        if each.default is Parameter.empty:
            required.append(f"{name}=" if by_name else name)
        else:
            place = "" if by_name else f", argument {position}"
            yield f"{name}={_shown(each.default)}{place}"
        yield from _choices(name, each.annotation)
    yield f"({', '.join(required)})"


def _attributes(cls):
    """Fields, and what a constructor assigns."""
    if dataclasses.is_dataclass(cls):
        for field in dataclasses.fields(cls):
            yield f".{field.name}"
            yield from _choices(f".{field.name}", field.type)
    elif inspect.isfunction(constructor := vars(cls).get("__init__")):
        assigned = r"^ +self(\.\w+)(?::.*?)? = "
        yield from re.findall(assigned, inspect.getsource(constructor), re.MULTILINE)


def _is_made_by_users(cls, ours):
    """A result may gain fields, so its constructor is not public."""
    is_result = cls.__name__ in [*lakefeed.__all__, "Step"] and cls is not lakefeed.Table
    has_constructor = any("__init__" in vars(base) for base in ours)
    return has_constructor and not is_result and Protocol not in cls.__bases__


def _class(heading, cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("lakefeed")]
    if issubclass(cls, BaseException):
        for base in cls.__mro__[1:]:
            if issubclass(base, Exception) and base is not Exception:
                yield heading, f"derives from {base.__name__}"
    if issubclass(cls, Enum):
        yield from ((heading, f".{name} = {_shown(it)}") for name, it in cls.__members__.items())
        return
    if _is_made_by_users(cls, ours):
        yield from ((heading, member) for member in _call(cls))
    for base in ours:
        yield from ((heading, each) for each in _attributes(base) if not each.startswith("._"))
        for name in vars(base):
            if name.startswith("_") and name not in PROTOCOLS:
                continue
            if inspect.isroutine(value := getattr(cls, name)):
                yield from ((f"{heading}.{name}", member) for member in _call(value))
            else:
                yield heading, f".{name}"


def members():
    yield from (("Spark's format lakefeed", option) for option in SPARK_OPTIONS.values())
    homes = {}
    for module in _modules():
        for name in getattr(module, "__all__", []):
            value, heading = getattr(module, name), f"{module.__name__}.{name}"
            is_constant = name.isupper() and isinstance(value, str)
            yield module.__name__, f"{name} = {value!r}" if is_constant else name
            if not (inspect.isclass(value) or inspect.isfunction(value)):
                continue
            if homes.setdefault(value, heading) != heading:
                yield heading, f"is {homes[value]}"
            elif is_typeddict(value):
                yield from ((heading, member) for member in _keys(value))
            elif inspect.isclass(value):
                yield from _class(heading, value)
            else:
                yield from ((heading, member) for member in _call(value))
