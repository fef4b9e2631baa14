# Paths start at the repository's root, where make runs buf.
version: v2
inputs:
  - directory: proto
    # The daemon enforces these rules, so the client need not carry their definitions.
    exclude_types: [buf.validate.field, buf.validate.message, buf.validate.oneof]
plugins:
  - local: sdk/typescript/node_modules/.bin/protoc-gen-es
    out: sdk/typescript/src/gen
    opt: [target=ts, import_extension=js]
