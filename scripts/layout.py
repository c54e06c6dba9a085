"""Check the layout of the source: the order of the layers, import circles, class names and the size of folders."""

import ast
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path

import grimp

MAX_MODULES = 17  # The aim is 15. The slack lets a small change land without a reorganisation.


def copy_package(root: Path, folder: Path) -> dict[str, Path]:
    """Copy the source as a package that stands alone, and return its files by module name.

    `workflows` is a library's package that ours extends, so import-linter would otherwise read the library's files.
    """
    package = shutil.copytree(root / "workflows", folder / "workflows", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(root / "schemas", package / "schemas")
    (package / "schemas.py").unlink(missing_ok=True)
    (package / "__init__.py").touch()
    return {
        ".".join(file.relative_to(folder).with_suffix("").parts).removesuffix(".__init__"): file
        for file in sorted(package.rglob("*.py"))
    }


def spell_out_imports(modules: dict[str, Path]) -> None:
    """Where a file imports by name, add an import statement for each of its strings that names one of our modules."""
    for module, file in modules.items():
        source = file.read_text("utf-8")
        if not any(call in source for call in ("import_module", "__import__", "lazy_names")):
            continue
        package = module if file.name == "__init__.py" else module.rpartition(".")[0]
        strings = {str(node.value) for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant)}
        names = {resolve_name(text, package) for text in strings if len(text) - len(text.lstrip(".")) < 2}
        imported = sorted(names & modules.keys() - {"workflows", package})
        file.write_text("\n".join([source, *(f"import {name}" for name in imported)]), "utf-8")


def import_circles(graph: grimp.ImportGraph) -> Iterator[str]:
    """Circles between files. import-linter's own contract would also refuse those between a folder and its parent."""
    reported: set[str] = set()
    for module in sorted(graph.modules):
        ways_back = (graph.find_shortest_chain(one, module) for one in graph.find_modules_directly_imported_by(module))
        if module not in reported and (chain := min(sorted(filter(None, ways_back)), key=len, default=None)):
            reported.update(chain)
            yield f"An import circle: {' -> '.join([module, *chain])}. Move what they share into a file of its own."


def repeated_classes(modules: dict[str, Path]) -> Iterator[str]:
    places = defaultdict(list)
    for module, file in modules.items():
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.ClassDef):
                places[node.name].append(module)
    for name, found in sorted(places.items()):
        if len(found) > 1:
            yield f"More than one class is named {name}: in {' and '.join(found)}. Give each a name of its own."


def large_folders(modules: dict[str, Path]) -> Iterator[str]:
    sizes = Counter(module.rpartition(".")[0] for module, file in modules.items() if not file.stem.startswith("__"))
    for package, size in sizes.items():
        if size > MAX_MODULES:
            yield f"{package} holds {size} modules, and the limit is {MAX_MODULES}. Group some in a subfolder."


def main(root: Path) -> int:
    with tempfile.TemporaryDirectory() as folder:
        modules = copy_package(root, Path(folder))
        spell_out_imports(modules)
        linter = [Path(sys.executable).with_name("lint-imports"), root / "pyproject.toml", "--no-cache", "--no-logo"]
        layers = subprocess.run(linter, cwd=folder, capture_output=True, text=True)
        sys.path.insert(0, folder)
        graph = grimp.build_graph("workflows", exclude_type_checking_imports=True, cache_dir=None)
        problems = [*import_circles(graph), *repeated_classes(modules), *large_folders(modules)]
    if layers.returncode:
        problems.insert(0, layers.stdout + layers.stderr)
    print("\n".join(problems) or "The layout is in order.")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
