#!/bin/sh
# Usage: dist.sh VERSION OS/ARCH...
# Writes an archive of both commands for each platform, and their checksums, to dist/release.
set -eu
cd "$(dirname "$0")/.."
version=$1
shift
case $version in
'' | *[!A-Za-z0-9._+-]*) echo "dist: '$version' is not a version: set VERSION, such as v1.2.3" >&2 && exit 2 ;;
esac

rm -rf dist/release
for platform; do
	name=kedid-$version-${platform%/*}-${platform#*/}
	stage=dist/release/$name
	mkdir -p "$stage/examples"
	CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} go build -trimpath \
		-ldflags "-s -w -X github.com/kedid/kedid/internal/version.stamp=$version" -o "$stage/" ./cmd/kedid ./cmd/kedi
	cp -R README.md docs "$stage"
	cp examples/restock.* examples/triage.* "$stage/examples"
	tar -C dist/release --owner=0 --group=0 --numeric-owner -czf "$stage.tar.gz" "$name"
	rm -r "$stage"
done
cd dist/release
shasum -a 256 -- *.tar.gz | tee SHA256SUMS
