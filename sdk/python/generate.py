"""Writes the package's generated files into a folder, from the API's descriptors on stdin."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto, FileDescriptorSet

ROOT = Path(__file__).parents[2]
# What a program's `kedi` module and this package have in common is written once, in the former.
SHARED = Path("internal/engine/python/src/kedi")
SHARED_MODULES = "_approval _capability _constraints _fields _hooks _mcp _tools _types"


def merge(files: FileDescriptorSet) -> FileDescriptorSet:
    """Make the API one file, without the validation rules that only the daemon reads."""
    api = FileDescriptorProto(name="api.proto", package="kedi.v1", syntax="proto3")
    ours = [file for file in files.file if file.package == api.package]
    for file in ours:
        api.message_type.extend(file.message_type)
        api.enum_type.extend(file.enum_type)
    for message in api.message_type:
        drop_rules(message)
    imports = {name for file in ours for name in file.dependency if name.startswith("google/")}
    imports.discard("google/protobuf/empty.proto")  # Only the services use it.
    api.dependency.extend(sorted(imports))
    return FileDescriptorSet(file=[*(file for file in files.file if file.name in imports), api])


def drop_rules(message: DescriptorProto) -> None:
    if not message.options.map_entry:
        message.ClearField("options")
    for field in message.field:
        field.ClearField("options")
    for oneof in message.oneof_decl:
        oneof.ClearField("options")
    for nested in message.nested_type:
        drop_rules(nested)


def annotations(descriptors: Path) -> str:
    with tempfile.TemporaryDirectory() as folder:
        flags = [f"--descriptor_set_in={descriptors}", f"--pyi_out={folder}"]
        subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *flags, "api.proto"], check=True)
        return Path(folder, "api_pb2.pyi").read_text()


def write(path: Path, source: object, text: str) -> None:
    path.write_text(f"# Generated from {source} by `make generate`. Do not edit.\n{text}")


def main(package: Path) -> None:
    (package / "api").mkdir(parents=True, exist_ok=True)
    descriptors = package / "api" / "descriptors.binpb"
    files = merge(FileDescriptorSet.FromString(sys.stdin.buffer.read()))
    descriptors.write_bytes(files.SerializeToString(deterministic=True))
    stub = "# mypy: ignore-errors\n# ruff: noqa\n# fmt: off\n" + annotations(descriptors)
    write(package / "api" / "__init__.pyi", "proto/kedi/v1", stub)
    (package / "_shared").mkdir(exist_ok=True)
    write(package / "_shared" / "__init__.py", SHARED, "")
    for module in SHARED_MODULES.split():
        source = SHARED / f"{module}.py"
        text = re.sub(r"(?m)^from kedi\b", "from kedid._shared", (ROOT / source).read_text())
        write(package / "_shared" / source.name, source, text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
