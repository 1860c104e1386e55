"""Decodes a task file, JSON or YAML, ready for `parse_task`."""

import json
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any, ClassVar

import yaml

from dipserve_models.task import TaskError


def decode_task(data: bytes, name: str) -> object:
    """A name that ends in neither .json nor .yaml is JSON if it starts with a brace."""
    label = name or "the task"
    try:
        text = data.decode(json.detect_encoding(data))
        if not text.strip():
            raise TaskError("task", f"{label} is empty.")
        suffix = name.lower().rpartition(".")[2]
        if suffix == "json" or (suffix not in ("yaml", "yml") and text.lstrip()[0] == "{"):
            return json.loads(text, object_pairs_hook=_unique_pairs)
        return yaml.load(text, _TextLoader)
    except TaskError:
        raise
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        fault = f"is not UTF-8 text, at line {line}. Save it as UTF-8"
    except json.JSONDecodeError as error:
        fault = f"is not valid JSON, at line {error.lineno}, column {error.colno}: {error.msg}"
    except yaml.MarkedYAMLError as error:
        place = f", at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        fault = f"is not valid YAML{place}: {error.problem}"
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError) as error:
        fault = f"is not valid JSON or YAML: {str(error).splitlines()[0]}"
    raise TaskError("task", f"{label} {fault}.")


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text for the schema to convert. YAML would read the label 010 as 8."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith(":null")]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        mapping = super().construct_mapping(node, deep)
        _check_unique(key.value for key, _ in node.value)
        return mapping


def _unique_pairs(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    _check_unique(key for key, _ in pairs)
    return dict(pairs)


def _check_unique(keys: Iterable[str]) -> None:
    for key, count in Counter(keys).items():
        if count > 1:
            raise TaskError("task", f"the key {key!r} is given {count} times. Keep one.")
