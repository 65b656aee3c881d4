#!/usr/bin/env bash
# Builds a release into dist/. Run it as `make dist`, which sets VERSION, TARGETS, LDFLAGS and GUESTS.
set -euo pipefail
cd "$(dirname "$0")/.."
source packaging/toolchain.sh

readonly nfpm=github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
readonly dist=$PWD/dist
work=$(mktemp -d)
# Guests that stayed behind would be embedded in every later build.
trap 'rm -rf "$work" "$GUESTS"/guest-*' EXIT
umask 022

# build OS ARCH CGO COMMAND FOLDER [LDFLAGS]
build() {
	GOOS=$1 GOARCH=$2 CGO_ENABLED=$3 go build -trimpath -ldflags "$LDFLAGS ${6:-}" -o "$5/" "./cmd/$4"
}

# Debian wants a version that starts with a digit. An untagged build sorts before every release.
deb_version() {
	if [[ $VERSION =~ ^v?([0-9]+\..*)$ ]]; then
		echo "${BASH_REMATCH[1]//-/+}"
	else
		echo "0~$(date -u +%Y%m%d%H%M).${VERSION//-/+}"
	fi
}

# deb ARCH FOLDER
deb() {
	cp -R packaging/debian "$work/deb"
	cp -R "$2" "$work/deb/release"
	cp assets/icons/protected.svg "$work/deb/"
	(cd "$work/deb" && ARCH=$1 VERSION=$deb_version go run "$nfpm" package --packager deb --target "$dist/mcp-sandbox_${VERSION}_$1.deb")
	rm -r "$work/deb"
}

# bundle ARCH FOLDER moves the CLI into an app, since the tray looks for it beside itself.
bundle() {
	local app=$2/mcp-sandbox.app
	build darwin "$1" 1 mcp-sandbox-tray "$app/Contents/MacOS"
	mv "$2/mcp-sandbox" "$app/Contents/MacOS/"
	ln -s mcp-sandbox.app/Contents/MacOS/mcp-sandbox "$2/mcp-sandbox"
	sed "s/@VERSION@/${VERSION#v}/" packaging/macos/Info.plist >"$app/Contents/Info.plist"
	codesign --force --deep --sign - "$app"
}

# release OS ARCH
release() {
	local name=mcp-sandbox_${VERSION}_$1_$2
	local dir=$work/$name
	echo "== $name"
	cp -R "$work/common" "$dir"
	build "$1" "$2" 0 mcp-sandbox "$dir"
	case $1 in
	linux)
		build linux "$2" 0 mcp-sandbox-tray "$dir"
		deb "$2" "$dir"
		;;
	windows)
		build windows "$2" 0 mcp-sandbox-tray "$dir" -H=windowsgui
		(cd "$work" && zip -qr "$dist/$name.zip" "$name")
		return
		;;
	darwin)
		if [[ $(uname) == Darwin ]]; then bundle "$2" "$dir"; else echo "no tray in it: that is built on a Mac"; fi
		;;
	esac
	local owner=(--owner=0 --group=0)
	[[ $(uname) == Darwin ]] && owner=(--uid 0 --gid 0 --no-mac-metadata)
	tar -C "$work" "${owner[@]}" --numeric-owner -czf "$dist/$name.tar.gz" "$name"
}

if [[ $TARGETS == *windows* ]] && ! command -v zip >/dev/null; then
	echo "the Windows archives need zip: install it, or leave them out of TARGETS" >&2
	exit 1
fi
rm -rf "$dist" "$GUESTS"/guest-*
mkdir -p "$dist" "$work/common/completions"
deb_version=$(deb_version)

build "$(go env GOHOSTOS)" "$(go env GOHOSTARCH)" 0 mcp-sandbox "$work/host"
for shell in bash zsh fish powershell; do
	"$work/host/mcp-sandbox" completion $shell >"$work/common/completions/mcp-sandbox.${shell/powershell/ps1}"
done
bash packaging/notices.sh >"$dist/THIRD-PARTY-NOTICES.txt"
shopt -s nullglob
cp -R docs README* LICENSE* "$dist/THIRD-PARTY-NOTICES.txt" "$work/common/"

# A Linux build is its own guest, so those come first, while there is none to embed.
for target in $TARGETS; do
	[[ $target != linux/* ]] || release linux "${target#*/}"
done
for target in $TARGETS; do
	[[ $target != linux/* ]] || continue
	[[ -e $GUESTS/guest-arm64 ]] || make --no-print-directory guests VERSION="$VERSION"
	release "${target%/*}" "${target#*/}"
done

cd "$dist"
sums=$(if command -v sha256sum >/dev/null; then sha256sum -- *; else shasum -a 256 -- *; fi)
echo "$sums" | tee SHA256SUMS
