# No target needs root, but for those that say so.

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PREFIX  ?= $(HOME)/.local
GOOS    ?= $(shell go env GOOS)
EXE     := $(if $(filter windows,$(GOOS)),.exe)
LDFLAGS := -s -w -X main.version=$(VERSION)
GUESTS  := bridge/guest/embedded/bin

# The tray needs cgo on macOS, and on Linux with TRAY_TAGS=gtk. On Windows it must open no console.
TRAY_TAGS    ?=
TRAY_CGO     := $(if $(filter gtk,$(TRAY_TAGS))$(filter darwin-darwin,$(GOOS)-$(shell go env GOHOSTOS)),1,0)
TRAY_LDFLAGS := $(LDFLAGS) $(if $(EXE),-H=windowsgui)
PROGRAMS     := mcp-sandbox$(EXE) mcp-sandbox-tray$(EXE)

# The race detector needs a C compiler. gotestsum lists each skipped test with its reason.
RACE     ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
PACKAGES ?= ./...
E2E       = $(filter %/e2e,$(shell go list -e $(PACKAGES)))
UNIT      = $(filter-out %/e2e,$(shell go list -e $(PACKAGES)))
FORMAT   ?= pkgname
GOTEST    = go run gotest.tools/gotestsum@v1.13.0 --format $(FORMAT) --format-hide-empty-pkg -- -count=1 -parallel 3 -timeout 45m
BENCH    ?= .
TARGETS  ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64

.PHONY: build guests install sandbox-all test test-slow test-all test-tiers test-vm test-distros test-e2b-live lint compat survey demo bench dist test-dist test-wine test-arm64 fixture clean

build: $(if $(filter linux,$(GOOS)),,guests)
	GOOS=$(GOOS) CGO_ENABLED=0 go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/mcp-sandbox
	GOOS=$(GOOS) CGO_ENABLED=$(TRAY_CGO) go build -tags '$(TRAY_TAGS)' -ldflags '$(TRAY_LDFLAGS)' -o bin/ ./cmd/mcp-sandbox-tray

# On Linux the CLI is its own guest. Elsewhere it carries one for each kind of Linux container.
guests:
	for arch in amd64 arm64; do \
		GOOS=linux GOARCH=$$arch CGO_ENABLED=0 go build -trimpath -ldflags '$(LDFLAGS)' \
			-o $(GUESTS)/guest-$$arch ./cmd/mcp-sandbox-guest || exit; \
	done

# A rename replaces a program that is running, and never shows a client half of one.
install: build
	mkdir -p "$(PREFIX)/bin"
	for name in $(PROGRAMS); do \
		install -m 755 bin/$$name "$(PREFIX)/bin/.$$name.new" && \
		mv -f "$(PREFIX)/bin/.$$name.new" "$(PREFIX)/bin/$$name" || exit; \
	done

sandbox-all: install
	"$(PREFIX)/bin/mcp-sandbox$(EXE)" sandbox-all $(ARGS)

# The end of a test's name decides whether test or test-slow runs it. The end-to-end tests run the product as other
# processes, so -race would watch only the tests.
test:
	$(if $(RACE),,@echo "missing: a C compiler, so the race detector is off"; test "$$CI" != true)
	@test -n '$(UNIT)$(E2E)' || { echo 'go list finds no package in $(PACKAGES)'; exit 1; }
	@$(if $(UNIT),GORACE=atexit_sleep_ms=0 $(GOTEST) $(RACE) -skip '_Slow$$' $(UNIT))
	@$(if $(E2E),$(GOTEST) -skip '_Slow$$' $(E2E))

test-slow:
	$(GOTEST) -run '_Slow$$' $(sort $(dir $(shell grep -rl --include='*_test.go' '^func .*_Slow\b' .)))

test-all: test test-slow

# The containment suite always covers gVisor and rootless Podman. This puts the lifecycle suite on them too, and needs .ci/setup.
test-tiers:
	@$(MAKE) --no-print-directory --jobs=2 --output-sync tier-gvisor tier-podman

tier-%:
	CI=true MCP_SANDBOX_TEST_TIER=$* $(GOTEST) -run '^TestLifecycle/container' -skip Engine ./e2e

# The containment suite and the lifecycle tests on the vm backend, but for those that stop an engine. It needs .ci/setup.
test-vm: FORMAT = testname
test-vm:
	CI=true MCP_SANDBOX_TEST_TIER=vm MCP_SANDBOX_ROUNDS=6 MCP_SANDBOX_TEST_PATIENCE=10m $(GOTEST) -parallel 2 -skip Engine \
		-run '^Test(VM|Lifecycle|ServerCannotGetOut|InstallScriptCannotGetOut|HogsAreBounded|NetworkModes|PathRulesOutlastASave)' ./e2e

# The main job and the containment suite in a Debian guest with systemd, cgroup v2 and AppArmor. It needs root, and is too slow for CI.
test-distros:
	.ci/setup-distros
	go run ./e2e/distros -phase '$(PHASE)' $(if $(KEEP),-keep)

# About a dozen short sandboxes on the real E2B, which bills for them.
test-e2b-live:
	@test -n "$$E2B_API_KEY" || { echo "set E2B_API_KEY to run these tests against the real service"; exit 1; }
	MCP_SANDBOX_E2B_LIVE=1 go test -v -count=1 -timeout 30m -run '^TestE2BService' ./e2e

lint:
	@unformatted=$$(gofmt -l .) && test -z "$$unformatted" || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	CGO_ENABLED=0 golangci-lint run --build-tags distros,dist,survey ./...

demo: build
	bash e2e/demo.sh

# One real call on each server in the catalog, on both backends. It needs .ci/setup-compat, and SERVERS or ROWS narrows it.
compat: FORMAT = testname
compat:
	MCP_SANDBOX_COMPAT=1 MCP_SANDBOX_COMPAT_ROWS='$(ROWS)' CI=true $(GOTEST) -run '^TestCompat$$/^($(or $(SERVERS),.*))$$' ./e2e

# One real call on each of 65 servers that the catalog does not know. It needs .ci/setup-survey. SERVERS narrows it, and BACKEND=container moves it.
survey: FORMAT = testname
survey:
	CI=true $(GOTEST) -tags survey -run '^TestSurvey$$/.*/^($(or $(SERVERS),.*))$$' ./e2e -survey-backend $(or $(BACKEND),native)

# It needs .ci/setup and .ci/setup-bench. It takes half an hour, unless BENCH narrows it.
bench:
	CI=true go test ./e2e/bench -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 1h

dist:
	VERSION='$(VERSION)' TARGETS='$(TARGETS)' LDFLAGS='$(LDFLAGS)' GUESTS='$(GUESTS)' bash packaging/dist.sh

# These two try what `make dist` left in dist/. They are too slow for CI, and they need root and .ci/setup.
test-dist:
	CI=true go test -tags dist -count=1 -timeout 30m -v -run TestInstalledFrom ./e2e

test-wine:
	CI=true go test -tags dist -count=1 -timeout 30m -v -run TestUnderWine ./e2e

# The guest's and the native backend's tests, and doctor --verify, on an emulated arm64 kernel. It fetches that from Debian.
test-arm64:
	.ci/test-arm64

# Records what this version stores in e2e/testdata/state/NAME.txtar, for every later version to open.
fixture:
	@test -n '$(NAME)' -a ! -e 'e2e/testdata/state/$(NAME).txtar' || { echo "give the fixture a new name: make fixture NAME=v1.2.0"; exit 1; }
	CI=true go test -count=1 -run TestStateOf ./e2e -record-state='$(NAME)'

clean:
	rm -rf bin dist $(GUESTS)/guest-*
