name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  # .ci/setup is written for Debian, and starts engines of its own.
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    container:
      image: node:20-bookworm
      options: --privileged --init --volume /var/tmp
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the catalog's changed rows come from the history
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: mamba-org/setup-micromamba@v2 # for uv, and for the wheels of the Python server
        with:
          init-shell: none
      - run: git config --global --add safe.directory "$PWD"
      - run: .ci/run

  # The self-test as a user meets it: on Ubuntu itself, with no root and nothing set up.
  verify:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - name: Install the command
        run: |
          CGO_ENABLED=0 go build -o "$HOME/.local/bin/" ./cmd/mcp-sandbox
          echo "$HOME/.local/bin" >> "$GITHUB_PATH"
      - name: Run the command that doctor gives for AppArmor, if that blocks native
        run: |
          mcp-sandbox doctor --json > "$RUNNER_TEMP/doctor.json" || true # it exits with 1 where no backend works
          fix=$(jq -r '.checks[] | select(.part == "native" and .name == "starts") | .fix // empty | select(startswith("run: "))' "$RUNNER_TEMP/doctor.json")
          bash -exo pipefail -c "${fix#run: }"
      - run: mcp-sandbox doctor --verify --backend native
      - run: mcp-sandbox doctor --verify --backend container --pull
        if: ${{ !cancelled() }}

  # The experimental backend, on Apple silicon and on Intel.
  seatbelt:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, macos-15-intel]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: actions/setup-node@v4
        with:
          node-version: 24 # an older one's fetch ignores the proxy
      - run: go run ./cmd/mcp-sandbox doctor --verify --backend seatbelt
        env:
          CGO_ENABLED: "0"
      - run: go test -count=1 -v ./e2e/mac
        if: ${{ !cancelled() }}
      - name: Show what the kernel denied
        if: ${{ failure() }}
        run: log show --last 20m --style compact --predicate 'sender == "Sandbox"' | tail -n 500

  # These runners have no engine for Linux containers, so no server is started.
  desktop:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: go build ./...
      - run: go vet ./...
      - run: go test -skip '^TestContainment_Slow$' ./... # the job above has that

  dist:
    strategy:
      fail-fast: false
      matrix:
        include:
          - os: ubuntu-latest
            targets: linux/amd64 linux/arm64 windows/amd64 windows/arm64
          - os: macos-latest
            targets: darwin/amd64 darwin/arm64
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the version comes from the tags
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: make dist TARGETS='${{ matrix.targets }}'
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.os }}
          path: dist/
