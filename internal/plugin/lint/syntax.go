package lint

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// These say what a file is when it is not YAML.

const runTogether = "a second object begins here: put --- on a line of its own before it"

var (
	linePattern   = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	actionPattern = regexp.MustCompile(`\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}`)
	// A script's printf "<%s>" and ${list[0]} are neither.
	erbOrTerraform = regexp.MustCompile(`<%[=#\s-]|%\{~?\s*(if|for)\b|\$\{[a-z_]+[.(]`)
	ownLineAction  = regexp.MustCompile(`(?m)^[ \t]*(\{\{.*\}\}|\{%.*%\}|\{#.*#\})[ \t\r]*$`)
	// A ClusterClass and cloud-init have {{ }} too, but not these words of Helm's.
	helmPattern  = regexp.MustCompile(`\{\{[^}\n]*(\.Values|\.Release|\.Chart|\binclude |\btoYaml |/\*)`)
	goPattern    = regexp.MustCompile(`\{\{-?\s*(([^}\n]*[\s(])?[.$]|(end|else)\s*-?\}\})`)
	fencePattern = regexp.MustCompile("(?m)^ {0,4}(```|~~~)")
	// An action of Jinja's that goes on in the next line, and a first line without a colon.
	openAction   = regexp.MustCompile(`(?m)^[ \t]*\{%[^%\n]*$`)
	titlePattern = regexp.MustCompile(`^(\s*#.*\n|\s*\n)*(\pL[^:\n]*)\n`)
	gluedPattern = regexp.MustCompile(`(?m)^[^#\n]*[^\s#-] ?---[ \t\r]*\n(apiVersion|kind):|^---(apiVersion|kind):`)
)

// renderFirst names the language of the template that some text is a part of.
func renderFirst(template []byte) string {
	if helmPattern.Match(template) || goPattern.Match(template) {
		return notRendered("Go or Helm", "helm template CHART")
	}
	return notRendered("Jinja", "jinja2 FILE")
}

// renderOther takes a match of erbOrTerraform.
func renderOther(action []byte) string {
	if action[0] == '<' {
		return notRendered("ERB", "erb FILE")
	}
	return "this is a template that has not been rendered (Terraform): lint what it makes"
}

// whyUnrendered is empty unless some text has the action of a template.
func whyUnrendered(written []byte) string {
	other := erbOrTerraform.Find(written)
	switch {
	// These come first, since any template may have cloud-init's {{ }}.
	case other != nil:
		return renderOther(other)
	case bytes.Contains(written, []byte("{{")) || actionPattern.Match(written):
		return renderFirst(written)
	}
	return ""
}

func notRendered(language, command string) string {
	return "this is a template that has not been rendered (" + language + "): render it first, as in `" + command + " | kubectl mhc lint -f -`"
}

func lineAt(data []byte, offset int) int {
	return bytes.Count(data[:offset], []byte("\n")) + 1
}

// fenceIn returns nil if there is none.
func fenceIn(data []byte) *refusal {
	if at := fencePattern.FindIndex(data); at != nil {
		return &refusal{lineAt(data, at[0]), "this is a Markdown code fence: remove it, and any text around the manifest"}
	}
	return nil
}

func explainSyntax(data []byte, err error) refusal {
	if fence := fenceIn(data); fence != nil {
		return *fence
	}
	if at := helmPattern.FindIndex(data); at != nil {
		return refusal{lineAt(data, at[0]), renderFirst(data)}
	}
	line, message := 1, err.Error()
	if match := linePattern.FindStringSubmatch(message); match != nil {
		line, _ = strconv.Atoi(match[1])
		line, message = max(line, 1), message[len(match[0]):]
	}
	if action := actionNear(data, line); action > 0 && isYAML(actionPattern.ReplaceAll(ownLineAction.ReplaceAll(data, nil), []byte("x"))) {
		return refusal{action, renderFirst(data)}
	}
	if at := openAction.FindIndex(data); at != nil {
		return refusal{lineAt(data, at[0]), renderFirst(data)}
	}
	if other := otherActionAt(data, line); other != nil {
		return *other
	}
	if at := titlePattern.FindSubmatchIndex(data); at != nil {
		return refusal{lineAt(data, at[4]), "this is text above the manifest: remove it, or begin the line with #"}
	}
	if at := gluedPattern.FindIndex(data); at != nil {
		return refusal{lineAt(data, at[1]), runTogether}
	}
	if at := bytes.Index(data, []byte("\u00a0")); at >= 0 {
		return refusal{lineAt(data, at), "this is not valid YAML, and has a no-break space, as text from a web page often does: use plain spaces"}
	}
	return refusal{line, "this is not valid YAML (" + message + "): correct it at or just after this line; indent with spaces"}
}

// actionNear returns the first line from one on that has a template's action, else the last before it, else 0.
func actionNear(data []byte, from int) (found int) {
	number := 0
	for line := range bytes.Lines(data) {
		if number++; found < from && actionPattern.Match(line) {
			found = number
		}
	}
	return found
}

// otherActionAt looks for ERB or Terraform in the document that has a line.
func otherActionAt(data []byte, line int) (found *refusal) {
	number := 0
	for text := range bytes.Lines(data) {
		if number++; bytes.HasPrefix(text, []byte("---")) {
			if number > line {
				break
			}
			found = nil
		}
		if action := erbOrTerraform.Find(text); found == nil && action != nil {
			found = &refusal{number, renderOther(action)}
		}
	}
	return found
}

func isYAML(data []byte) bool {
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		if err := decoder.Decode(&yaml.Node{}); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}
