#!/bin/sh
# Makes each named tool available as bin/tools/NAME. Tools are built from the Go
# modules pinned under hack/, and cached outside the checkout by version.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
cache=${MHC_TOOL_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/mhc-manager}
mkdir -p "$root/bin/tools"

# kubernetes_version VERSION: an API server without these flags calls itself v0.0.0.
kubernetes_version() {
	minor=${1#v1.}
	for package in k8s.io/component-base/version k8s.io/client-go/pkg/version; do
		printf -- '-X %s.gitVersion=%s -X %s.gitMajor=1 -X %s.gitMinor=%s ' "$package" "$1" "$package" "$package" "${minor%%.*}"
	done
}

# build_manager PINS SUBPACKAGE BUILD_FLAGS...
# Cluster API's managers serve webhooks on every interface, and no flag changes that. So
# their main.go is built with the listen address set to loopback, and nothing else changed.
build_manager() {
	go -C "$1" mod download sigs.k8s.io/cluster-api
	main=$(go -C "$1" list -m -f '{{.Dir}}' sigs.k8s.io/cluster-api)$2/main.go
	work=$(mktemp -d)
	cp "$1/go.mod" "$1/go.sum" "$work"
	shift 2
	sed 's/Port: *webhookPort,/Host: "127.0.0.1", &/' "$main" >"$work/main.go"
	grep -q 'Host: "127.0.0.1"' "$work/main.go" || {
		echo "hack/tool.sh: $main no longer sets its webhook port as expected" >&2
		exit 1
	}
	# This path may import Cluster API's internal packages.
	go -C "$work" mod edit -module sigs.k8s.io/cluster-api/loopback
	go -C "$work" build "$@" .
	rm -r "$work"
}

# provide NAME PINS MODULE SUBPACKAGE COLD_BUILD_TIME [BUILD_TAGS]
provide() {
	name=$1 pins=$root/hack/$2 module=$3
	case $name in kube-apiserver | etcd | kubectl)
		if [ -x "${KUBEBUILDER_ASSETS:-/nonexistent}/$name" ]; then
			# Where that is bin/tools itself, or links into it, a new link would point at itself.
			[ "$KUBEBUILDER_ASSETS/$name" -ef "$root/bin/tools/$name" ] ||
				ln -sf "$(cd "$KUBEBUILDER_ASSETS" && pwd)/$name" "$root/bin/tools/$name"
			return
		fi
		;;
	esac

	version=$(go -C "$pins" list -m -f '{{.Version}}' "$module")
	binary=$cache/$name-$version/$name
	if [ ! -x "$binary" ]; then
		echo "Building $name $version (once; up to $5 on 2 cores) into $cache" >&2
		ldflags='-s -w'
		case $module in
		k8s.io/kubernetes) ldflags="$ldflags $(kubernetes_version "$version")" ;;
		sigs.k8s.io/cluster-api) ldflags="$ldflags -X $module/version.gitVersion=$version" ;;
		esac
		mkdir -p "$(dirname "$binary")"
		case $name in
		capi-*) build_manager "$pins" "$4" -ldflags "$ldflags" -o "$binary.$$" ;;
		*) go -C "$pins" build -tags "${6:-}" -ldflags "$ldflags" -o "$binary.$$" "$module$4" ;;
		esac
		mv "$binary.$$" "$binary"
	fi
	ln -sf "$binary" "$root/bin/tools/$name"

	# A manager is useless without the CRDs and webhooks of its own release.
	if [ "$module" = sigs.k8s.io/cluster-api ]; then
		go -C "$pins" mod download "$module"
		go -C "$pins" list -m -f '{{.Dir}}' "$module" >"$root/bin/tools/$name.source"
	fi
}

for tool in "$@"; do
	case $tool in
	etcd) provide "$tool" tools go.etcd.io/etcd/server/v3 "" "1 minute" ;;
	kube-apiserver) provide "$tool" tools k8s.io/kubernetes /cmd/kube-apiserver "6 minutes" ;;
	kube-controller-manager) provide "$tool" tools k8s.io/kubernetes /cmd/kube-controller-manager "3 minutes" ;;
	kube-scheduler) provide "$tool" tools k8s.io/kubernetes /cmd/kube-scheduler "1 minute" ;;
	kubectl) provide "$tool" tools k8s.io/kubernetes /cmd/kubectl "2 minutes" ;;
	capi-core) provide "$tool" tools sigs.k8s.io/cluster-api /core "3 minutes" ;;
	capi-kubeadm) provide "$tool" tools sigs.k8s.io/cluster-api /controlplane/kubeadm "1 minute" ;;
	clusterctl) provide "$tool" tools sigs.k8s.io/cluster-api /cmd/clusterctl "1 minute" ;;
	controller-gen) provide "$tool" tools sigs.k8s.io/controller-tools /cmd/controller-gen "1 minute" ;;
	helm) provide "$tool" tools helm.sh/helm/v4 /cmd/helm "2 minutes" ;;
	golangci-lint) provide "$tool" tools/lint github.com/golangci/golangci-lint/v2 /cmd/golangci-lint "4 minutes" ;;
	promtool) provide "$tool" tools/promtool github.com/prometheus/prometheus /cmd/promtool "4 minutes" remove_all_sd ;;
	prometheus) provide "$tool" tools/promtool github.com/prometheus/prometheus /cmd/prometheus "4 minutes" remove_all_sd ;;
	capi-core-previous) provide "$tool" tools/previous sigs.k8s.io/cluster-api "" "5 minutes" ;;
	*)
		echo "hack/tool.sh: no tool is called \"$tool\"" >&2
		exit 2
		;;
	esac
done
