#!/bin/sh
# Packs each DIR/kubectl-mhc-OS-ARCH for krew, and writes the manifest DIR/mhc.yaml.
#
#	krew.sh DIR VERSION URL_OF_THE_ARCHIVES
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
cd "$1"
# krew takes only a semantic version, which a commit without a tag lacks.
case $2 in
v[0-9]*.[0-9]*.[0-9]*) version=$2 ;;
[0-9]*.[0-9]*.[0-9]*) version=v$2 ;;
*) version=v0.0.0-g$2 ;;
esac

cat >mhc.yaml <<END
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: mhc
spec:
  version: $version
  homepage: https://github.com/mhc-manager/mhc-manager
  shortDescription: Explain and steer Cluster API Machine repairs
  description: |
    Says why a Machine was repaired or why not, pauses repairs, forecasts an
    outage, replays past faults, and lints MachineHealthChecks. It is the plugin of mhc-manager.
  platforms:
END
for binary in kubectl-mhc-*; do
	case $binary in *.tar.gz) continue ;; esac
	platform=${binary#kubectl-mhc-}
	work=$(mktemp -d)
	cp "$binary" "$work/kubectl-mhc"
	cp "$root/LICENSE" "$work"
	tar -czf "$binary.tar.gz" -C "$work" kubectl-mhc LICENSE
	rm -r "$work"
	sum=$(sha256sum "$binary.tar.gz" 2>/dev/null || shasum -a 256 "$binary.tar.gz")
	cat >>mhc.yaml <<END
  - selector:
      matchLabels: {os: ${platform%-*}, arch: ${platform#*-}}
    uri: ${3%/}/$binary.tar.gz
    sha256: "${sum%% *}"
    bin: kubectl-mhc
END
done
