# Needs Go, make, git and a C compiler. hack/tools.sh installs the rest.

PKG ?= ./...

# Everything is built as a release is, static and without this machine's paths, so that tests run what users get
# and one set of compiled packages serves all targets. Only the race detector needs C.
export CGO_ENABLED := 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

TEST := go test -count=1 -timeout=20m $(TESTFLAGS)
# Blowfish shares nothing, and under the detector each of a chart's bcrypt hashes would take a second.
RACE := -race -gcflags=golang.org/x/crypto/blowfish=-race=false

.PHONY: help bench build chaos differential soak tools lint test test-release test-upgrade dist image demo dev generate servers

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-13s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/scheduler, bin/worker and bin/oars
	@echo "==> Building (the first build takes several minutes)"
	go build -o bin/ ./cmd/scheduler ./cmd/worker ./cmd/oars

DIST = go run ./hack/dist -version '$(VERSION)' -platforms '$(PLATFORMS)' -image '$(IMAGE)'

dist: ## Build archives, the chart and the image into dist/ (VERSION, PLATFORMS=linux/amd64, IMAGE)
	@$(DIST)

image: ## Build for Linux and push the image (IMAGE=registry.example.com/team/oars)
	@$(DIST) -push

demo: servers build ## Watch Oars at work on a local control plane
	@go build -o bin/demo ./hack/demo
	@bin/demo -bin bin

dev: servers build ## Run a local control plane with Oars until Ctrl-C
	@go build -o bin/demo ./hack/demo
	@bin/demo -bin bin -dev

# Most packages wait on servers for much of their time, so more run at once than there are cores. The integration
# tests share one build of the programs.
test: servers ## Run unit and integration tests (PKG=./queue/... and TESTFLAGS='-run X' narrow it)
	@hack/tools.sh helm promtool
	@all=$$(go list $(PKG)) && race=$$(hack/concurrent.sh $(PKG)) || exit; status=0; \
	rest=$$(echo "$$all" | grep -vxF "$${race:-none}"); \
	case $$rest in */integration*) go build -ldflags=-w -o bin/test/ ./cmd/... || exit; export OARS_BIN='$(CURDIR)/bin/test';; esac; \
	if [ -n "$$rest" ]; then echo "==> Testing"; $(TEST) -p 3 $$rest || status=1; fi; \
	if [ -n "$$race" ]; then echo "==> Testing with the race detector"; CGO_ENABLED=1 $(TEST) -p 4 $(RACE) $$race || status=1; fi; \
	exit $$status

test-release: servers ## Test the chart, the image, an archive and the dashboard, on Linux (TESTFLAGS='-run X' narrows it)
	@hack/tools.sh helm bwrap chromium
	@echo "==> Testing the release"
	@$(TEST) -tags release ./integration/release

test-upgrade: servers build ## Upgrade a fleet from the released commit to this build (RELEASED=folder of its programs)
	@released=$(if $(RELEASED),'$(abspath $(RELEASED))',$$(hack/released.sh)) && echo "==> Testing the upgrade" && \
	OARS_RELEASED="$$released" OARS_BIN='$(CURDIR)/bin' $(TEST) -tags upgrade ./integration/upgrade

# The package comes first, since go test hands all that follows a flag of the test's own to the test.
CONTRACT = OARS_BIN='$(CURDIR)/bin' go test ./integration/contract -count=1 -timeout=40m -v

differential: servers build ## Compare Oars with Argo CD's recorded results (ARGOCD=its program runs it too, and needs kustomize)
	@hack/tools.sh helm
	@$(CONTRACT) $(if $(ARGOCD),-tags argocd -argocd '$(abspath $(ARGOCD))') $(TESTFLAGS)

SEED ?= 1
DURATION ?= 10m
RATE ?= 1

chaos: soak ## Run the soak, then the fault tests that are too slow for make test
	@echo "==> Running the slow fault tests"
	@$(TEST) -tags chaos -run TestSlow -parallel 2 -v ./integration

soak: servers $(if $(BIN),,build) ## Soak in faults (SEED, DURATION, APPS, RATE; BIN=folder of binaries; MUTANT=lease or prune)
	@go build -o bin/chaos ./hack/chaos
	@bin/chaos -bin '$(or $(BIN),bin)' -seed $(SEED) -duration $(DURATION) -apps $(or $(APPS),200) -rate $(RATE) -mutant '$(MUTANT)'

bench: servers build ## Measure time, CPU and memory, on Linux (ARGOCD=program to compare with, which needs helm and kustomize; FLEET=small, APPS, RUNS, BENCHFLAGS=-h)
	@go build -o bin/bench ./hack/bench
	@bin/bench -bin bin -argocd '$(ARGOCD)' -fleet $(or $(FLEET),realistic) -apps $(or $(APPS),0) -runs $(or $(RUNS),1) $(BENCHFLAGS)

lint: ## Run golangci-lint (PKG=./queue/... narrows it)
	@hack/tools.sh lint
	@echo "==> Linting $(PKG)"
	@"$$(hack/tools.sh path golangci-lint)" run $(PKG)

generate: ## Write the CRDs, the gRPC messages and the generated pages of docs/
	go run ./hack/crdgen crds
	go run -C hack/protogen . ../../internal/manifests/reposerver/pb/reposerver.proto
	go run -C hack/protogen . ../../internal/manifests/plugin/pb/plugin.proto
	go run -C hack/protogen . ../../internal/manifests/commitserver/pb/commitserver.proto
	cp crds/*.yaml charts/oars/files/crds/
	go test ./charts -run ValuesReference -update

tools: ## Install the test servers, helm, promtool and the linter into ~/.cache/oars (OARS_CACHE moves it)
	@hack/tools.sh servers helm promtool lint

servers:
	@hack/tools.sh servers
