"""Hashes the package files on which a job depends, so that Snakemake reruns it when one changes.

A job depends on:

- the source of its module and of that module's transitive imports;
- each data file (weights, JSON, a template) referenced by a top-level definition that is reachable
  from the job's entry point. Importing the module that ships a file is not a use of that file.

A method's `METHOD = Method(...)` statement refers to stages that run as separate jobs, so it is
not a dependency of the stages in its module. For a job that runs a saved model, the arguments of
that statement are the entry points, except for `TRAINING_FIELDS`.
"""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import grimp

import relkeep
from relkeep.utils.hashing import hash_file, hash_strings

REGISTRY_MODULE = "relkeep.methods"  # registering a method must not invalidate the others
TRAINING_FIELDS = {"load", "first_task", "later_tasks", "pretraining"}  # of `Method`
CODE_SUFFIXES = {".py", ".pyc"}


@dataclass(frozen=True)
class Definition:
    """A top-level statement, or one name of an import statement."""

    bound_names: set[str]  # empty for a statement that only has side effects
    referenced_names: set[str]
    data_files: set[Path]


class ImportGraph:
    """The modules of a package, the imports between them, and the data files that they use."""

    def __init__(self, package_directory: Path) -> None:
        self.root = package_directory.parent
        self.graph = grimp.build_graph(package_directory.name, cache_dir=None)
        self._parse_module = cache(self._parse_module_file)
        self._get_definitions = cache(self._build_definitions)

    def find_job_files(self, module: str, function_name: str | None = None) -> list[Path]:
        """Return the files on which a function depends; by default, any function of `module`."""
        statements = [node for node in self._parse_module(module) if not _is_method(node)]
        defined_names = {name for node in statements for name in _get_bound_names(node)}
        entry_names = {function_name} if function_name else defined_names
        return self._find_files(module, _collect_names(statements), entry_names)

    def find_inference_files(self, method_module: str) -> list[Path]:
        """Return the files on which the saved models of the method in `method_module` depend."""
        statements = self._parse_module(method_module)
        module_names = _collect_names(node for node in statements if not _is_method(node))
        entry_names = _collect_names(
            argument
            for node in statements
            if isinstance(node, ast.Assign) and _is_method(node)
            for argument in ast.iter_child_nodes(node.value)
            if not (isinstance(argument, ast.keyword) and argument.arg in TRAINING_FIELDS)
        )
        return self._find_files(method_module, module_names | entry_names, entry_names)

    def get_source_path(self, module: str) -> Path:
        path = self.root.joinpath(*module.split("."))
        return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")

    def _find_files(self, module: str, used_names: set[str], entry_names: set[str]) -> list[Path]:
        modules = {module}
        for imported in self._find_used_imports(module, used_names):
            modules |= {imported} | self.graph.find_upstream_modules(imported)
        parent_packages = {
            name.rsplit(".", level)[0] for name in modules for level in range(name.count(".") + 1)
        }
        modules |= parent_packages - {REGISTRY_MODULE}
        source_files = {self.get_source_path(name) for name in modules}
        return sorted(source_files | self._find_reachable_data_files(modules, entry_names))

    def _find_used_imports(self, module: str, used_names: set[str]) -> set[str]:
        """Return the direct imports of `module`, without those that only its `METHOD` uses.

        Otherwise an edit to a method's augmentation stage would rerun the training before it.
        """
        imported_modules = self.graph.find_modules_directly_imported_by(module)
        if "METHOD" in used_names:
            return imported_modules
        statements = self._parse_module(module)
        method_statements = [node for node in statements if _is_method(node)]
        unused_names = _collect_names(method_statements) - used_names
        unused_lines = {
            node.lineno
            for node in statements
            if isinstance(node, ast.ImportFrom)
            and unused_names.issuperset(alias.asname or alias.name for alias in node.names)
        }
        return {
            imported
            for imported in imported_modules
            for details in self.graph.get_import_details(importer=module, imported=imported)
            if details["line_number"] not in unused_lines
        }

    def _find_reachable_data_files(self, modules: set[str], entry_names: set[str]) -> set[Path]:
        """Traverse the definitions in `modules`, starting from `entry_names` and side effects.

        Names are matched across all of `modules`, so a name collision can add a file but never
        omit one.
        """
        definitions_by_name: dict[str, list[Definition]] = defaultdict(list)
        pending: list[Definition] = []
        for module in modules:
            for definition in self._get_definitions(module):
                for name in definition.bound_names:
                    definitions_by_name[name].append(definition)
                if not definition.bound_names:
                    pending.append(definition)
        pending.append(Definition(set(), entry_names, set()))

        data_files: set[Path] = set()
        while pending:
            definition = pending.pop()
            data_files |= definition.data_files
            for name in definition.referenced_names:
                pending += definitions_by_name.pop(name, [])
        return data_files

    def _parse_module_file(self, module: str) -> list[ast.stmt]:
        return ast.parse(self.get_source_path(module).read_bytes()).body

    def _build_definitions(self, module: str) -> list[Definition]:
        directory = self.get_source_path(module).parent
        definitions = []
        for node in self._parse_module(module):
            if isinstance(node, ast.ImportFrom):
                aliases = [alias for alias in node.names if alias.asname]
                definitions += [
                    Definition({str(alias.asname)}, {alias.name}, set()) for alias in aliases
                ]
                continue
            referenced_names = _collect_names([node])
            data_files = set()
            if "__file__" in referenced_names:
                data_files = _find_referenced_files(node, directory)
            definitions.append(Definition(_get_bound_names(node), referenced_names, data_files))
        return definitions


def _is_method(node: ast.stmt) -> bool:
    return isinstance(node, ast.Assign) and _get_bound_names(node) == {"METHOD"}


def _get_bound_names(node: ast.stmt) -> set[str]:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.Assign):
        return _collect_names(node.targets)
    if isinstance(node, ast.AnnAssign):
        return _collect_names([node.target])
    return set()


def _collect_names(trees: Iterable[ast.AST]) -> set[str]:
    """Return the variable, attribute and locally imported names that occur in `trees`."""
    names = set()
    for tree in trees:
        for node in ast.walk(tree):
            if isinstance(node, ast.Name):
                names.add(node.id)
            elif isinstance(node, ast.Attribute):
                names.add(node.attr)
            elif isinstance(node, ast.alias) and not isinstance(tree, ast.ImportFrom):
                names.add(node.name)
    return names


def _find_referenced_files(node: ast.stmt, directory: Path) -> set[Path]:
    """Return the data files that a statement locates through its module's `__file__`.

    These are the files and subdirectories of `directory` named by its string literals. If it names
    none, the path is computed at run time, and every data file directly in `directory` counts.
    """
    literals = [child.value for child in ast.walk(node) if isinstance(child, ast.Constant)]
    components = {part for text in literals if isinstance(text, str) for part in text.split("/")}
    entries = list(directory.iterdir())
    named_entries = [entry for entry in entries if entry.name in components]
    return set(_iter_data_files(named_entries or filter(Path.is_file, entries)))


def _iter_data_files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if path.is_dir():
            yield from _iter_data_files(path.iterdir())
        elif path.suffix not in CODE_SUFFIXES and not path.name.startswith("."):
            yield path


@cache
def get_import_graph() -> ImportGraph:
    return ImportGraph(Path(relkeep.__file__).parent)


@cache
def hash_module_source(module: str, function_name: str | None = None) -> str:
    """Hash the source and data files of a function; by default, of all functions of `module`."""
    return _hash_files(get_import_graph().find_job_files(module, function_name))


def hash_inference_source(method_name: str) -> str:
    """Hash the source and data files that a saved model of the method uses to predict."""
    return _hash_files(get_import_graph().find_inference_files(f"{REGISTRY_MODULE}.{method_name}"))


_hash_file_once = cache(hash_file)


def _hash_files(paths: Iterable[Path]) -> str:
    return hash_strings(*map(_hash_file_once, paths))
