package workload

import (
	"strings"
	"testing"
)

func FuzzKubeconfig(f *testing.F) {
	for _, user := range []string{"token: s3cr3t-t0ken", "tokenFile: token", "exec: {command: none}", "auth-provider: {name: oidc}", "s3cr3t-t0ken: ["} {
		f.Add("{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}], clusters: [{name: c, cluster: {server: 'https://127.0.0.1'}}], users: [{name: u, user: {" + user + "}}]}")
	}
	f.Fuzz(func(t *testing.T, kubeconfig string) {
		c, problem := parseKubeconfig([]byte(kubeconfig))
		if problem != nil && strings.Contains(problem.Message, "s3cr3t") {
			t.Errorf("the message quotes the input: %s", problem.Message)
		}
		if problem == nil && (c.ExecProvider != nil || c.AuthProvider != nil || c.BearerTokenFile+c.CertFile+c.KeyFile+c.CAFile != "") {
			t.Errorf("it is accepted with a plugin or a file: %v", c)
		}
	})
}
