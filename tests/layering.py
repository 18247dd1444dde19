"""Finds where a tree breaks the layout that docs/architecture.md describes. Each check yields messages."""

import ast
import graphlib
import re
from collections import defaultdict
from pathlib import Path

# A folder uses only those on earlier lines, and those that ALSO_USES gives it on its own.
C_LAYERS = [
    ["base", "expr", "tensor"],
    ["ops"],
    ["graph"],
    ["syntax"],
    ["decompose"],
    ["interp"],
    ["formats"],
    ["transform", "analysis"],
    ["trace", "report"],
    ["backend"],
    ["runtime", "reference"],
    ["minify", "fuzz"],
    ["cli", "api", "python"],
    ["tools"],
]
ALSO_USES = {
    "expr": {"base"},
    "tensor": {"base", "expr"},
    "reference": {"runtime"},
    "fuzz": {"minify"},
    "python": {"cli"},
}

PYTHON_LAYERS = [
    ["_errors", "_engine"],
    ["_torch"],
    ["_fake"],
    ["_overrides"],
    ["_capture"],
    ["_convert"],
    ["_runtime"],
    ["_cli"],
    ["__init__"],
    ["__main__"],
]

# These put off importing torch until it is needed.
MAY_IMPORT_IN_FUNCTIONS = {"__init__", "__main__"}

TEST_FOLDERS_WITHOUT_SOURCE = {"benchmarks", "fuzzers"}


def order_faults(layers, place, user, used):
    lines = {name: number for number, line in enumerate(layers) for name in line}
    is_stated = used == user or used in ALSO_USES.get(user, ())
    if user in lines and used in lines and lines[used] >= lines[user] and not is_stated:
        yield f"{place}: {user} may not use {used}"


def unplaced(layers, names):
    for name in sorted(set(names).difference(*layers)):
        yield f"{name} has no place in the layout"


def cycle_faults(uses):
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        yield "a cycle: " + ", ".join(sorted(set(map(str, error.args[1]))))


# C


def c_files(root):
    found = (path for top in ("src", "tools") for path in (root / top).rglob("*"))
    return sorted(path.relative_to(root) for path in found if path.suffix in (".c", ".cpp", ".h", ".inc"))


def c_includes(root):
    """Pairs of a file and a file of the project that it includes, both relative to the root."""
    for path in c_files(root):
        for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', (root / path).read_text(), re.MULTILINE):
            places = (root / folder / name for folder in (path.parent, "src", "include"))
            if included := next((place for place in places if place.is_file()), None):
                yield path, included.resolve().relative_to(root.resolve())


def c_layer(path):
    top, folder = path.parts[:2]
    return {"src": folder, "include": "api"}.get(top, top)


def sibling_folders(a, b):
    """The two folders at which the files' paths part; None if one's folder holds the other."""
    for depth, (ours, theirs) in enumerate(zip(a.parent.parts, b.parent.parts, strict=False), start=1):
        if ours != theirs:
            return Path(*a.parts[:depth]), Path(*b.parts[:depth])
    return None


def c_faults(root):
    files, sub_folders = defaultdict(set), defaultdict(set)
    yield from unplaced(C_LAYERS, map(c_layer, c_files(root)))
    for path, included in c_includes(root):
        yield from order_faults(C_LAYERS, path, c_layer(path), c_layer(included))
        files[path].add(included)
        if c_layer(path) == c_layer(included) and (siblings := sibling_folders(path, included)):
            sub_folders[siblings[0]].add(siblings[1])
    yield from cycle_faults(files)
    yield from cycle_faults(sub_folders)


# Python. A module is named by its path within the package, as in _fake.tensor and _fake.__init__.


def python_modules(root):
    package = root / "src" / "python" / "symshape"
    return {
        ".".join(path.relative_to(package).with_suffix("").parts): ast.parse(path.read_text())
        for path in sorted(package.rglob("*"))
        if path.suffix in (".py", ".pyi")
    }


def imported_names(module, node):
    """The absolute dotted name of each thing that a node imports."""
    package = ["symshape", *module.split(".")[:-1]]

    def absolute(level, *names):
        start = package[: len(package) - level + 1] if level else []
        return ".".join([*start, *filter(None, names)])

    match node:
        case ast.Import():
            return [alias.name for alias in node.names]
        case ast.ImportFrom():
            return [absolute(node.level, node.module, alias.name) for alias in node.names]
        case ast.Call(
            func=ast.Name("import_module" | "__import__") | ast.Attribute(attr="import_module"),
            args=[ast.Constant(str(name)), *_],
        ):
            return [absolute(len(name) - len(name.lstrip(".")), name.lstrip("."))]
    return []


def module_holding(modules, name):
    """The package's module that a dotted name is, or lies in; None for a name from elsewhere."""
    top, *parts = name.split(".")
    if top != "symshape":
        return None
    for length in range(len(parts), -1, -1):
        for candidate in (".".join(parts[:length]), ".".join([*parts[:length], "__init__"])):
            if candidate in modules:
                return candidate
    return None


def import_faults(root):
    modules = python_modules(root)
    uses = defaultdict(set)
    yield from unplaced(PYTHON_LAYERS, (module.partition(".")[0] for module in modules))
    for module, tree in modules.items():
        for node in ast.walk(tree):
            for name in imported_names(module, node):
                if (used := module_holding(modules, name)) and used != module:
                    uses[module].add(used)
                    layers = module.partition(".")[0], used.partition(".")[0]
                    yield from order_faults(PYTHON_LAYERS, f"{module}:{node.lineno}", *layers)
        if module not in MAY_IMPORT_IN_FUNCTIONS:
            yield from (f"{module}:{line}: an import in a function" for line in imports_in_functions(tree))
    yield from cycle_faults(uses)


def imports_in_functions(tree):
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
    nodes = (node for function in functions for node in ast.walk(function))
    return sorted({node.lineno for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)})


def dotted_name(node, aliases):
    """What an expression such as F.relu or getattr(torch, "add") names, by way of the module's imports."""
    match node:
        case ast.Name(name):
            return aliases.get(name)
        case ast.Attribute(owner, name) | ast.Call(ast.Name("getattr"), [owner, ast.Constant(str(name)), *_]):
            start = dotted_name(owner, aliases)
            return start and f"{start}.{name}"
    return None


def is_private_to_torch(name):
    """An operator's name is public even where it starts with an underscore."""
    top, *parts = name.split(".")
    if parts[:1] == ["ops"]:
        parts = parts[3:]
    return top == "torch" and any(part.startswith("_") and not part.endswith("__") for part in parts)


def aliases_of(module, tree):
    aliases = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias, name in zip(node.names, imported_names(module, node), strict=True):
                # "import a.b" binds a, and every other form binds what it names.
                top = alias.name.partition(".")[0]
                binds_top = isinstance(node, ast.Import) and not alias.asname
                aliases[alias.asname or top] = top if binds_top else name
    return aliases


def private_name_faults(root):
    for module, tree in python_modules(root).items():
        if module.partition(".")[0] == "_torch":
            continue
        aliases = aliases_of(module, tree)
        lines = {
            node.lineno
            for node in ast.walk(tree)
            for name in [*imported_names(module, node), dotted_name(node, aliases)]
            if name and is_private_to_torch(name)
        }
        yield from (f"{module}:{line}: a private name of torch" for line in sorted(lines))


# Tests


def mirror_faults(root):
    """tests/python mirrors the package, without its folders' underscores, and holds the extension's tests."""
    tests, package = root / "tests", root / "src" / "python" / "symshape"
    folders = {path.parent.relative_to(tests) for path in tests.rglob("*") if path.suffix in (".c", ".py")}
    for folder in sorted(folders - {Path()}):
        top, *rest = folder.parts
        sources = [root / "src" / folder]
        if top == "python" and rest:
            sources.append(package.joinpath("_" + rest[0].lstrip("_"), *rest[1:]))
        if top not in TEST_FOLDERS_WITHOUT_SOURCE and not any(source.is_dir() for source in sources):
            yield f"tests/{folder} mirrors no folder of src"
