#!/bin/sh
# Starts the Chromium of this sandbox, wherever its image or the host keeps one.

# Its sockets go here, and the server's own temporary folder may have too long a path for them.
export TMPDIR=/tmp

for arg; do
	case $arg in --user-data-dir=*) profile=${arg#*=} ;; esac
done
# Chromium's own lock holds a process id, which means nothing to another sandbox. A second sandbox of the same
# name gets a profile that is thrown away.
if [ -d "$profile" ] && command -v flock >/dev/null; then
	exec 9<"$profile"
	if flock -n 9; then
		rm -f "$profile"/Singleton*
	else
		set -- "$@" --user-data-dir="$(mktemp -d)"
	fi
fi

for browser in "$MCP_SANDBOX_BROWSER" /ms-playwright/chromium-*/chrome-linux*/chrome /opt/google/chrome/chrome /usr/bin/chromium /usr/bin/chromium-browser; do
	# Chromium's own sandbox needs new namespaces, which nothing in here may make.
	[ -x "$browser" ] && exec "$browser" --no-sandbox "$@"
done
echo "mcp-sandbox: there is no Chromium in this sandbox (hint: install Chrome or Chromium for the native backend, or use an image that has one; see mcp-sandbox show)" >&2
exit 127
