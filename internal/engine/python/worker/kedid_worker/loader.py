"""Imports the embedded packages from memory. This file runs first, outside any package."""

from __future__ import annotations

import gc
import os
import sys
from importlib.machinery import ModuleSpec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

    from kedid_worker.config import Config


class Importer:
    """A finder and loader of modules whose source is in a dict, by path."""

    def __init__(self, sources: dict[str, str]) -> None:
        self._sources = sources

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        stem = name.replace(".", "/")
        for file, is_package in ((f"{stem}/__init__.py", True), (f"{stem}.py", False)):
            if file in self._sources:
                spec = ModuleSpec(
                    name,
                    self,  # type: ignore[arg-type]  # importlib.abc is slow to import
                    origin=f"<kedid>/{file}",
                    loader_state=file,
                    is_package=is_package,
                )
                spec.has_location = True
                return spec
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        file = vars(module)["__spec__"].loader_state
        code = compile(self._sources[file], f"<kedid>/{file}", "exec", dont_inherit=True)
        exec(code, vars(module))


def boot(config: Config) -> None:
    # A collection would leave holes in pages that children share, and filling one copies the page.
    gc.disable()
    sys.meta_path.insert(0, Importer(config["sources"]))
    if config["seccomp"] is not None:
        # Fork handlers would copy many pages in each worker, and have no thread to clean up after.
        vars(os)["register_at_fork"] = lambda **_: None

        from kedid_worker import heap

        heap.reserve()

    from kedid_worker import zygote

    zygote.main(config)
