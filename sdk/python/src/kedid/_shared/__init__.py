# Generated from internal/engine/python/src/kedi by `make generate`. Do not edit.
