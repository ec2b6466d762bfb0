package lint

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// These say what a file is when it is not YAML.

const (
	runTogether = "a second object begins here: put --- on a line of its own before it"
	pastedSpace = "this line has a no-break space or a zero-width space, as text from a web page often does: use plain spaces throughout"
)

var (
	linePattern   = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	ownLineAction = regexp.MustCompile(`(?m)^[ \t]*(\{\{.*\}\}|\{%.*%\}|\{#.*#\})[ \t\r]*$`)
	blockPattern  = regexp.MustCompile(`[:-] +[|>][-+\d]*\s*(#.*\s*)?$`)
	// An action of Jinja's and a call of Terraform's that go on in the next line, and a first line that is prose or a prompt.
	openAction   = regexp.MustCompile(`(?m)^[ \t]*\{%[^%\n]*$`)
	openCall     = regexp.MustCompile(`(?m)\$\{[a-z_]+\([^}\n]*$`)
	titlePattern = regexp.MustCompile(`^(\s*#.*\n|\s*\n)*(\pL[^:\n]*|\$ .*)\n`)
	gluedPattern = regexp.MustCompile(`(?m)^[^#\n]*[^\s#-] ?---[ \t\r]*\n(apiVersion|kind):|^---(apiVersion|kind):`)
)

func lineAt(data []byte, offset int) int {
	return bytes.Count(data[:offset], []byte("\n")) + 1
}

// fenceIn returns nil if there is none, or only in a block of text, as in a ConfigMap.
func fenceIn(data []byte) *refusal {
	number, blockIndent := 0, math.MaxInt
	for line := range bytes.Lines(data) {
		content := bytes.TrimLeft(line, " \t\r\n")
		switch number++; {
		case len(content) == 0 || len(line)-len(content) > blockIndent:
		case bytes.HasPrefix(content, []byte("```")) || bytes.HasPrefix(content, []byte("~~~")):
			return &refusal{number, "this is a Markdown code fence: remove it, and any text around the manifest"}
		case bytes.ContainsAny(content, "|>") && blockPattern.Match(content):
			blockIndent = len(line) - len(content)
		default:
			blockIndent = math.MaxInt
		}
	}
	return nil
}

func explainSyntax(data []byte, err error) refusal {
	if at := bytes.IndexByte(data, 0); at >= 0 {
		return refusal{lineAt(data, at), "this is not text, or is UTF-16 without a byte-order mark: save it as UTF-8"}
	}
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
	if action := actionNear(data, line); action > 0 && syntaxError(actionPattern.ReplaceAll(ownLineAction.ReplaceAll(data, nil), []byte("x"))) == nil {
		return refusal{action, renderFirst(data)}
	}
	if at := openAction.FindIndex(data); at != nil {
		return refusal{lineAt(data, at[0]), renderFirst(data)}
	}
	if other := otherActionBehind(data, line, err); other != nil {
		return *other
	}
	if at := titlePattern.FindSubmatchIndex(data); at != nil {
		return refusal{lineAt(data, at[4]), "this is text above the manifest: remove it, or begin the line with #"}
	}
	if at := gluedPattern.FindIndex(data); at != nil {
		return refusal{lineAt(data, at[1]), runTogether}
	}
	if at := bytes.IndexAny(data, invisibleSpaces); at >= 0 && parsesOtherwise([]byte(plainSpaces.Replace(string(data))), err) {
		return refusal{lineAt(data, at), "the file is not valid YAML, and " + pastedSpace}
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

// otherActionBehind blames ERB or Terraform for an error at a line, if the parser says something else without their actions.
func otherActionBehind(data []byte, line int, err error) *refusal {
	if at := openCall.FindIndex(data); at != nil {
		return &refusal{lineAt(data, at[0]), renderTerraform}
	}
	var nearest *refusal
	rendered, done, number := []byte{}, 0, 1
	for _, at := range erbOrTerraform.FindAllIndex(data, -1) {
		before, action := data[done:at[0]], data[at[0]:at[1]]
		if number += bytes.Count(before, []byte("\n")); nearest == nil || nearest.line < line && number <= line+1 {
			nearest = &refusal{number, renderOther(action)}
		}
		// An action within a line stands for a value, and each line keeps its number.
		rendered = append(rendered, before...)
		if indent := bytes.TrimRight(before, " \t"); len(indent) > 0 && indent[len(indent)-1] != '\n' {
			rendered = append(rendered, 'x')
		}
		lines := bytes.Count(action, []byte("\n"))
		rendered, done, number = append(rendered, bytes.Repeat([]byte("\n"), lines)...), at[1], number+lines
	}
	if nearest == nil || !parsesOtherwise(append(rendered, data[done:]...), err) {
		return nil
	}
	return nearest
}

// parsesOtherwise reports whether some text is valid, or has another error than err.
func parsesOtherwise(data []byte, err error) bool {
	return fmt.Sprint(syntaxError(data)) != err.Error()
}

func syntaxError(data []byte) error {
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		if err := decoder.Decode(&yaml.Node{}); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
