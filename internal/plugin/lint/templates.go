package lint

import (
	"bytes"
	"path/filepath"
	"regexp"
	"strings"
)

// These tell a template that has not been rendered, and its language.

var (
	renderGo        = notRendered("Go or Helm", "helm template CHART")
	renderJinja     = notRendered("Jinja", "jinja2 FILE")
	renderERB       = notRendered("ERB", "erb FILE")
	renderTerraform = "this is a template that has not been rendered (Terraform): lint what it makes"

	// renderByExtension is empty for those that many languages use.
	renderByExtension = map[string]string{
		".j2": renderJinja, ".jinja": renderJinja, ".jinja2": renderJinja, ".gotmpl": renderGo, ".erb": renderERB, ".tftpl": renderTerraform,
		".tmpl": "", ".tpl": "", ".template": "",
	}

	actionPattern = regexp.MustCompile(`\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}`)
	// A script's ${list[0]} and Java's ${user.home} look like Terraform too.
	erbOrTerraform = regexp.MustCompile(`<%([^<]|<[^%])*?%>|%\{~?\s*(if|for|else|endif|endfor)\b[^}\n]*\}?|\$\{ *[a-z_][a-z\d_]*([.(\[]| +[-+*/%?=!<>&|])[^}\n]*\}?`)
	// A ClusterClass and cloud-init have {{ }} too, but not these words of Helm's.
	helmPattern = regexp.MustCompile(`\{\{[^}\n]*(\.Values|\.Release|\.Chart|\binclude |\btoYaml |/\*)`)
	goPattern   = regexp.MustCompile(`\{\{-?\s*(([^}\n]*[\s(])?[.$]|(end|else)\s*-?\}\})`)
)

func notRendered(language, command string) string {
	return "this is a template that has not been rendered (" + language + "): render it first, as in `" + command + " | kubectl mhc lint -f -`"
}

func extensionOf(file string) string { return strings.ToLower(filepath.Ext(file)) }

// IsTemplate reports whether a file's name says that it is to be rendered.
func IsTemplate(file string) bool {
	_, found := renderByExtension[extensionOf(file)]
	return found
}

// renderFirst names the language of the template that some text is a part of.
func renderFirst(template []byte) string {
	if helmPattern.Match(template) || goPattern.Match(template) {
		return renderGo
	}
	return renderJinja
}

// renderOther takes a match of erbOrTerraform.
func renderOther(action []byte) string {
	if action[0] == '<' {
		return renderERB
	}
	return renderTerraform
}

// whyUnrendered is empty unless some text has the action of a template.
func whyUnrendered(written []byte) string {
	other := erbOrTerraform.Find(written)
	switch {
	// Any template may have a script's ${ }, and cloud-init's {{ }}.
	case other != nil && (other[0] != '$' || !actionPattern.Match(written)):
		return renderOther(other)
	case bytes.Contains(written, []byte("{{")) || actionPattern.Match(written):
		return renderFirst(written)
	}
	return ""
}
