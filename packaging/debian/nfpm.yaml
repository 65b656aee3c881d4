# packaging/dist.sh runs nfpm in a copy of this folder, with the Linux archive's content in release/.
name: mcp-sandbox
arch: ${ARCH}
version: ${VERSION}
version_schema: none
section: utils
priority: optional
maintainer: The mcp-sandbox maintainers
description: |
  Run MCP servers in sandboxes
  Rewrites the configs of MCP clients so that each server starts where it cannot
  reach the user's files, secrets or local network.
recommends: [ca-certificates]
suggests: [nodejs, npm, docker.io | podman]
contents:
  - {src: release/mcp-sandbox, dst: /usr/bin/mcp-sandbox}
  - {src: release/mcp-sandbox-tray, dst: /usr/bin/mcp-sandbox-tray}
  - {src: release/completions/mcp-sandbox.bash, dst: /usr/share/bash-completion/completions/mcp-sandbox}
  - {src: release/completions/mcp-sandbox.zsh, dst: /usr/share/zsh/vendor-completions/_mcp-sandbox}
  - {src: release/completions/mcp-sandbox.fish, dst: /usr/share/fish/vendor_completions.d/mcp-sandbox.fish}
  - {src: release/docs, dst: /usr/share/doc/mcp-sandbox, type: tree}
  - {src: release/THIRD-PARTY-NOTICES.txt, dst: /usr/share/doc/mcp-sandbox/THIRD-PARTY-NOTICES.txt}
  - {src: mcp-sandbox-tray.desktop, dst: /usr/share/applications/mcp-sandbox-tray.desktop}
  - {src: protected.svg, dst: /usr/share/icons/hicolor/scalable/apps/mcp-sandbox.svg}
  - {src: apparmor, dst: /usr/share/mcp-sandbox/apparmor}
scripts:
  postinstall: postinst
  preremove: prerm
