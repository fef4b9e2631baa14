"""The built-in Kedi modules that only Python can provide."""

import importlib.util
from collections.abc import Iterable

from kedi import media


class ModuleNotInstalledError(ModuleNotFoundError):
    """Python modules that a program needs, and that cannot be found."""

    def __init__(self, names: str | Iterable[str], required_by: str | None = None) -> None:
        self.names = (names,) if isinstance(names, str) else tuple(names)
        self.required_by = required_by
        needs = f"{required_by} needs" if required_by else "the program needs"
        super().__init__(f"{needs} Python modules that are not installed: {', '.join(self.names)}")


def require(names: str | Iterable[str], required_by: str | None = None) -> bool:
    """Return True if all these Python modules can be found, and otherwise raise."""
    if missing := [n for n in ((names,) if isinstance(names, str) else names) if not _found(n)]:
        raise ModuleNotInstalledError(missing, required_by)
    return True


def _found(name: str) -> bool:
    try:
        return importlib.util.find_spec(name) is not None
    except ModuleNotFoundError:  # of its parent package
        return False


def exports(name: str) -> list[object]:
    """Return the names and values of a module, in turn."""
    if name == "media":
        return [item for export in media.__all__ for item in (export, getattr(media, export))]
    export = {"errors": ModuleNotInstalledError, "require": require}[name]
    return [getattr(export, "__name__", ""), export]
