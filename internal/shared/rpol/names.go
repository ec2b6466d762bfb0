package rpol

import "strings"

// FleetPrefix begins the name of a FleetRemediationPolicy that stands in for a RemediationPolicy. No object's name has a slash.
const FleetPrefix = "fleet/"

// Split returns the kind of the policy that a record or a Plan names, and the name of its object.
func Split(name string) (kind, object string) {
	if object, ofFleet := strings.CutPrefix(name, FleetPrefix); ofFleet {
		return "FleetRemediationPolicy", object
	}
	return "RemediationPolicy", name
}

// Title names a policy in a message.
func Title(name string) string {
	kind, object := Split(name)
	return kind + " " + object
}

// Argument names a policy to `kubectl mhc`.
func Argument(name string) string {
	if strings.HasPrefix(name, FleetPrefix) {
		return name
	}
	return "policy/" + name
}
