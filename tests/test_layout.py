"""Rules of docs/architecture.md that import-linter cannot check."""

import ast
import contextvars
import importlib
from collections import Counter, deque
from collections.abc import Iterator

from support import ROOT

SOURCES = sorted((ROOT / "meanshift_cli").rglob("*.py"))
TREES = {path: ast.parse(path.read_text()) for path in SOURCES}
NEEDS_A_GPU = "_climb_cuda", "_interpolate_cuda"
MUTABLE = list, dict, set, bytearray, deque, Iterator, contextvars.ContextVar


def test_no_module_holds_mutable_state():
    found = []
    for path, tree in TREES.items():
        found += [path.name for node in ast.walk(tree) if isinstance(node, ast.Global)]
        if path.stem not in NEEDS_A_GPU:
            parts = path.relative_to(ROOT).with_suffix("").parts
            module = importlib.import_module(".".join(parts).removesuffix(".__init__"))
            names = (name for name in vars(module) if not name.startswith("__"))
            found += [f"{path.name}: {n}" for n in names if isinstance(vars(module)[n], MUTABLE)]
    assert found == []


def test_no_class_name_is_used_twice():
    classes = (node for tree in TREES.values() for node in tree.body)
    uses = Counter(node.name for node in classes if isinstance(node, ast.ClassDef))
    assert [name for name, count in uses.items() if count > 1] == []
