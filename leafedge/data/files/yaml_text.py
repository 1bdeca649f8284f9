"""YAML as users write it. PyYAML alone keeps the last of two equal keys, and says nothing."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import yaml

from leafedge._support.errors import InputError

_MAX_VALUES = 100_000
_FALSE_SPACE = re.compile(r"(^ *|:)[\t\xa0]", re.MULTILINE)


def load_yaml(text: str, origin: object, typed: bool = False) -> Any:
    """Unless `typed`, every value is text, so that a class called `no` is not False."""
    compose_yaml(text, origin)
    with _faults_of(text, origin):
        return yaml.safe_load(text) if typed else yaml.load(text, yaml.BaseLoader)


def compose_yaml(text: str, origin: object) -> yaml.Node | None:
    """The checked nodes, which keep their line numbers."""
    with _faults_of(text, origin):
        root = yaml.compose(text, yaml.BaseLoader)
        if root is not None and _size(root, {}, origin) > _MAX_VALUES:
            raise InputError(
                f"{origin} holds more than {_MAX_VALUES:,} values once its aliases (*name) are "
                "expanded, which is the limit. Remove the nested aliases."
            )
    return root


@contextmanager
def _faults_of(text: str, origin: object) -> Iterator[None]:
    try:
        yield
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        fault = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise InputError(f"{origin} is not valid YAML: {fault}{_spacing_hint(text)}") from error


def _spacing_hint(text: str) -> str:
    """Word processors leave blanks that look like spaces, but that YAML does not take as such."""
    if not (found := _FALSE_SPACE.search(text)):
        return ""
    line = text.count("\n", 0, found.end()) + 1
    blank = "a tab" if found[0].endswith("\t") else "a non-breaking space"
    return f". Line {line} has {blank}. Replace it with ordinary spaces."


def _size(node: yaml.Node, sizes: dict[int, int], origin: object) -> int:
    """How many values it expands to. Each node is visited once, however often it is aliased."""
    if isinstance(node, yaml.ScalarNode):
        return 1
    if id(node) not in sizes:
        sizes[id(node)] = _MAX_VALUES  # so that a node that contains itself exceeds the limit
        children = node.value
        if isinstance(node, yaml.MappingNode):
            _refuse_repeated_keys(node, origin)
            children = [child for pair in node.value for child in pair]
        sizes[id(node)] = 1 + sum(_size(child, sizes, origin) for child in children)
    return sizes[id(node)]


def _refuse_repeated_keys(node: yaml.MappingNode, origin: object) -> None:
    """A line that is simply there twice does no harm."""
    earlier: dict[str, yaml.Node] = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode) or key.value == "<<":
            continue
        first = earlier.setdefault(key.value, value)
        is_same = isinstance(value, yaml.ScalarNode) and first.value == value.value
        if first is not value and not is_same:
            raise InputError(
                f"{origin} has a repeated key: line {key.start_mark.line + 1} gives {key.value} "
                "again. Keep one line."
            )
