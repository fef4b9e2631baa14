#!/bin/sh
# Usage: test_dist.sh VERSION
# Runs the examples from another folder, with the commands from this platform's archive and then
# with those that `go install` makes of a fresh clone.
set -eu
repository=$(cd "$(dirname "$0")/.." && pwd)
name=kedid-$1-$(go env GOOS)-$(go env GOARCH)
scratch=$(mktemp -d)
daemon=
trap '[ -z "$daemon" ] || kill "$daemon"; rm -rf "$scratch"' EXIT
trap 'exit 1' INT TERM
mkdir "$scratch/elsewhere"
cd "$scratch/elsewhere"
unset KEDI_SERVER KEDI_TOKEN KEDI_MODEL

# Usage: expect TEXT COMMAND...
expect() {
	want=$1
	shift
	got=$("$@")
	case $got in
	*"$want"*) echo "ok  $*" ;;
	*) echo "$* printed '$got', and not '$want'" >&2 && exit 1 ;;
	esac
}

# Usage: demo BIN EXAMPLES VERSION
demo() {
	expect "kedi $3" "$1/kedi" --version
	expect "kedid $3" "$1/kedid" --version
	expect 'on its way' "$1/kedi" run "$2/restock.kedi" --approval allow --model "scripted:$2/restock.toml"

	: >log
	"$1/kedid" --listen 127.0.0.1:0 --data "$(mktemp -d "$scratch/data.XXXXXX")" --backend python --script "restock=$2/restock.toml" 2>>log &
	daemon=$!
	until address=$(sed -n 's/.*"serving".*"address":"\([^"]*\)".*/\1/p' log) && [ -n "$address" ]; do
		kill -0 "$daemon" || { cat log >&2 && daemon= && exit 1; }
		sleep 1
	done
	# On Python, whose runtime must have travelled inside the binary.
	"$1/kedi" setup >/dev/null
	expect 'on its way' "$1/kedi" run "$2/restock.kedi" --approval allow --model scripted:restock --server "$address"
	kill "$daemon"
	wait "$daemon"
	daemon=
}

(cd "$repository/dist/release" && shasum -a 256 --check SHA256SUMS)
tar -C "$scratch" -xzf "$repository/dist/release/$name.tar.gz"
demo "$scratch/$name" "$scratch/$name/examples" "$1"

git clone --quiet "$repository" "$scratch/clone"
# The flags are those of the archive, so that nothing is compiled twice.
(cd "$scratch/clone" && CGO_ENABLED=0 GOBIN="$scratch/installed" go install -trimpath ./cmd/...)
mv "$scratch/clone/examples" "$scratch/examples"
rm -rf "$scratch/clone"
demo "$scratch/installed" "$scratch/examples" "" # Its version depends on -buildvcs.
