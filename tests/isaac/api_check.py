"""Checks source text against a description of one Isaac Sim version's Python API."""

import ast
import inspect

_PASSING = {
    "pos": inspect.Parameter.POSITIONAL_OR_KEYWORD,
    "kw": inspect.Parameter.KEYWORD_ONLY,
    "only": inspect.Parameter.POSITIONAL_ONLY,
    "*": inspect.Parameter.VAR_POSITIONAL,
    "**": inspect.Parameter.VAR_KEYWORD,
}
_RETURNS = {"acquire_debug_draw_interface": "DebugDraw"}
PRIVATE = {"_deregister_callbacks": {"kind": "method", "params": []}}
"""The description has no private names. This one is on `Prim` at both tags."""


def signature(entry):
    return inspect.Signature(
        inspect.Parameter(
            name, _PASSING[how], **{"default": None} if optional and "*" not in how else {}
        )
        for name, optional, how in entry["params"]
    )


class Checker:
    """Follows names imported from `isaacsim`, and what calling them is assigned to.

    Attributes:
        checked: The names of the functions, classes and members met.
        problems: What disagrees with `modules`.
    """

    def __init__(self, modules, source):
        self.checked, self.problems = set(), []
        self._modules, self._names = modules, {}
        nodes = list(ast.walk(ast.parse(source)))
        for node in nodes:
            self._import(node)
        for node in nodes:
            if isinstance(node, ast.Assign | ast.AnnAssign):
                self._assign(
                    node.targets[0] if hasattr(node, "targets") else node.target, node.value
                )
        for node in nodes:
            if isinstance(node, ast.Attribute | ast.Call):
                self._resolve(node)

    def _import(self, node):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names if alias.name.startswith("isaacsim")]
            self.problems += [f"write `from {name} import ...`, to be checked" for name in names]
        if isinstance(node, ast.ImportFrom) and node.module.startswith("isaacsim"):
            for alias in node.names:
                if (members := self._modules.get(f"{node.module}.{alias.name}")) is not None:
                    entry = {"kind": "module", "members": members}
                else:
                    entry = self._member(
                        {"members": self._modules.get(node.module, {})}, alias.name
                    )
                self._names[alias.asname or alias.name] = entry

    def _assign(self, target, value):
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            for pair in zip(target.elts, value.elts, strict=False):
                self._assign(*pair)
        elif entry := self._resolve(value):
            self._names[ast.unparse(target)] = entry

    def _resolve(self, node):
        if isinstance(node, ast.Name | ast.Attribute) and ast.unparse(node) in self._names:
            return self._names[ast.unparse(node)]
        if isinstance(node, ast.Attribute) and (owner := self._resolve(node.value)):
            return self._member(owner, node.attr) if "members" in owner else None
        if isinstance(node, ast.Call) and (entry := self._resolve(node.func)):
            return self._call(entry, node)
        return None

    def _member(self, owner, name):
        self.checked.add(name)
        if (entry := (owner["members"] | PRIVATE).get(name)) is None:
            self.problems.append(f"{name} does not exist")
        elif entry["kind"] == "method" and owner.get("kind") == "class":
            self.problems.append(f"{name} needs an instance")
        elif name in _RETURNS:
            return entry | {"returns": owner["members"][_RETURNS[name]]}
        return entry

    def _call(self, entry, node):
        is_class = entry["kind"] == "class"
        try:
            function = signature(entry["members"]["__init__"] if is_class else entry)
            function.bind(*node.args, **{keyword.arg: None for keyword in node.keywords})
        except (TypeError, KeyError) as error:
            self.problems.append(f"{ast.unparse(node)}: {error}")
        made = entry if is_class else entry.get("returns")
        return made and made | {"kind": "instance"}
