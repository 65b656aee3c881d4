#!/usr/bin/env bash
# Prints the licence of everything that is compiled into a release. It fails if a module has none.
set -euo pipefail
cd "$(dirname "$0")/.."
shopt -s nullglob nocaseglob

# notice TITLE FOLDER
notice() {
	local file found=
	printf '\n======== %s ========\n' "$1"
	for file in "$2"/{licen[cs]e,copying,notice,patents}*; do
		[[ -f $file ]] || continue
		found=yes
		echo
		cat "$file"
	done
	[[ $found ]] || { echo "$1 has no licence file in $2" >&2; return 1; }
}

modules=$(
	for os in linux:0 windows:0 darwin:1; do
		GOOS=${os%:*} CGO_ENABLED=${os#*:} go list -deps \
			-f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}} {{.Dir}}{{end}}{{end}}' ./cmd/... || exit
	done | sort -u
)

echo "mcp-sandbox includes the following software. Not every part is in the build for every system."
# Homebrew keeps Go's licence one level up.
root=$(go env GOROOT)
[[ -f $root/LICENSE ]] || root=$root/..
notice "The Go standard library" "$root"
while read -r path version dir; do
	notice "$path $version" "$dir"
done <<<"$modules"
