IMG ?= mhc-manager:dev
CONTAINER_TOOL ?= docker
KUBECTL ?= kubectl
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -s -w -X github.com/mhc-manager/mhc-manager/internal/shared/version.stamped=$(VERSION)
RELEASE_URL ?= https://github.com/mhc-manager/mhc-manager/releases/download/$(VERSION)
DIST ?= dist
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

# The race detector needs a C compiler.
RACE ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
# Tests spend most of their time waiting for servers, so more run at once than there are cores.
GOTEST := go test $(RACE) -count=1 -parallel=12

TOOLS := bin/tools
SANDBOX_TOOLS := etcd kube-apiserver kube-controller-manager kubectl capi-core

.PHONY: help build demo sandbox test test-unit test-long mutate test-upgrade compare fuzz bench lint generate verify image-files image push deploy undeploy dist clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-13s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/mhc-manager and bin/kubectl-mhc
	go build -o bin/ ./cmd/...

bin/demo: FORCE
	@hack/tool.sh $(SANDBOX_TOOLS)
	@echo "Building mhc-manager and the demo"
	@go build -o bin/ ./cmd/... ./test/demo

demo: bin/demo ## Watch a cluster being healed, in a sandbox on loopback
	@exec bin/demo

sandbox: bin/demo ## Keep that sandbox up, to try your own manifests
	@exec bin/demo -stay

test: image-files ## Run the tests
	@hack/tool.sh $(SANDBOX_TOOLS) kube-scheduler capi-kubeadm clusterctl helm promtool prometheus
	@$(if $(RACE),,echo "No C compiler was found, so the race detector is off")
	$(GOTEST) -p=3 -timeout=30m ./...
	go test -count=1 -v -run Promise ./test/simulation -histories=800

test-unit: ## Run the tests that need no server
	go test -short ./api/... ./hack/... ./internal/... ./pkg/... ./test/structure ./test/mutate ./test/simulation ./test/envtest ./test/compatibility ./test/differential

test-long: ## Run the long forms: 5,000 compared cases, 100 kills, 1,000 Clusters, 100,000 histories
	@hack/tool.sh $(SANDBOX_TOOLS)
	MHC_TEST_KILLS=100 MHC_TEST_CLUSTERS=1000 $(GOTEST) -v -timeout=60m ./test/faults
	MHC_TEST_CASES=5000 $(GOTEST) -v -timeout=120m ./test/differential
	$(GOTEST) -timeout=120m ./pkg/healthcheck -histories=1000
	go test -count=1 -v -timeout=0 -run Promise ./test/simulation -histories=100000

mutate: ## Plant faults one at a time, and require the tests to catch each
	@hack/tool.sh $(SANDBOX_TOOLS)
	go run ./test/mutate $(MUTATE)

test-upgrade: ## Upgrade Cluster API from its previous minor release, and mhc-manager from its first, which needs the git history
	@hack/tool.sh $(SANDBOX_TOOLS) capi-core-previous
	mkdir -p bin/released && git archive 2d91f31 | tar -x -C bin/released && go -C bin/released build -buildvcs=false ./cmd/mhc-manager
	MHC_TEST_RELEASED=$(CURDIR)/bin/released/mhc-manager $(GOTEST) -v -run Pairing ./test/failover
	MHC_TEST_CORE=capi-core-previous $(GOTEST) -v -run CoreManagerIsDown ./test/handover

compare: ## Count the Machines that each controller destroys in nine incidents
	@hack/tool.sh $(SANDBOX_TOOLS)
	MHC_TEST_BUILTIN=1 $(GOTEST) -v -run Incident ./test/clusterapi

fuzz: ## Fuzz each parser for FUZZTIME (10s)
	@git grep -o '^func Fuzz[A-Za-z]*' -- '*_test.go' | while IFS=: read -r file target; do \
		go test "./$$(dirname "$$file")" -run='^$$' -fuzz="^$${target#func }$$" -fuzztime=$(or $(FUZZTIME),10s) || exit; done

bench: ## Measure against the built-in controller; see docs/performance.md for BENCH
	@hack/tool.sh $(SANDBOX_TOOLS)
	go build -o bin/ ./test/bench
	@exec bin/bench $(BENCH)

lint: ## Run go vet and golangci-lint
	@hack/tool.sh golangci-lint
	go vet ./...
	$(TOOLS)/golangci-lint run ./...

generate: ## Generate the CRDs and deep copies, the table of holds, the chart's shared files and the linter's schemas
	@hack/tool.sh controller-gen
	$(TOOLS)/controller-gen object crd paths=./api/... output:crd:dir=config/crd/bases
	go run ./pkg/healthcheck/internal/hold/generate
	hack/chart.sh
	go mod download sigs.k8s.io/cluster-api
	go run ./hack/schemas internal/plugin/lint/schemas config/crd/bases/*remediationpolicies.yaml $(foreach kind,machinehealthchecks clusterclasses clusters, \
		"$$(go list -m -f '{{.Dir}}' sigs.k8s.io/cluster-api)/core/config/crd/bases/cluster.x-k8s.io_$(kind).yaml")

verify: generate ## Fail if generated files or go.mod are out of date
	go mod tidy -diff
	@test -z "$$(git status --porcelain -- api config/crd config/prometheus charts docs/troubleshooting.md internal/plugin/lint/schemas)" || \
		{ git status --short; echo "Run make generate, and commit the result"; exit 1; }

image-files:
	CGO_ENABLED=0 GOOS=linux go build -trimpath -ldflags '$(LDFLAGS)' -o bin/image/mhc-manager ./cmd/mhc-manager
	mkdir -p bin/image/etc/ssl/certs
	GOARCH= go run ./hack/cabundle >bin/image/etc/ssl/certs/ca-certificates.crt

image: image-files ## Build the image IMG with CONTAINER_TOOL (docker, podman or buildah)
	$(CONTAINER_TOOL) build --platform linux/$$(go env GOARCH) -f Dockerfile -t $(IMG) bin/image

push: ## Push the image IMG
	$(CONTAINER_TOOL) push $(IMG)

deploy: ## Install IMG in the current cluster; CONFIG=config/dry-run installs the trial
	$(KUBECTL) kustomize $(or $(CONFIG),config/default) | sed 's|image: mhc-manager:dev|image: $(IMG)|' | $(KUBECTL) apply -f -

undeploy: ## Uninstall and hand back to the built-in controller; policies and history stay. Takes KUBECTL_DELETE_FLAGS
	$(KUBECTL) delete --ignore-not-found $(KUBECTL_DELETE_FLAGS) -k config/operator
	@if $(KUBECTL) get mutatingadmissionpolicy mhc-manager-quiet-fence >/dev/null 2>&1; then \
		$(KUBECTL) delete --ignore-not-found -f config/admission-quiet/quiet_fence.yaml; fi

dist: ## Build static binaries, krew archives for RELEASE_URL, install.yaml for IMG, and checksums in DIST
	@hack/tool.sh kubectl
	mkdir -p $(DIST) && rm -f $(DIST)/mhc-manager-* $(DIST)/kubectl-mhc-* $(DIST)/checksums.txt
	for platform in $(PLATFORMS); do for command in mhc-manager kubectl-mhc; do \
		CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/} go build -trimpath -ldflags '$(LDFLAGS)' \
			-o $(DIST)/$$command-$${platform%/*}-$${platform#*/} ./cmd/$$command || exit; done; done
	hack/krew.sh $(DIST) '$(VERSION)' '$(RELEASE_URL)'
	$(TOOLS)/kubectl kustomize config/default | sed 's|image: mhc-manager:dev|image: $(IMG)|' >$(DIST)/install.yaml
	cd $(DIST) && sums=$$(sha256sum * 2>/dev/null || shasum -a 256 *) && echo "$$sums" >checksums.txt

clean: ## Remove bin/ and dist/; built tools stay in the cache
	rm -rf bin dist

FORCE:
