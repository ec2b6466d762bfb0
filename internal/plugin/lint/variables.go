package lint

import (
	"bytes"
	"fmt"
	"io/fs"
	"regexp"
	"strconv"

	"sigs.k8s.io/cluster-api/cmd/clusterctl/client/yamlprocessor"
)

// The library takes time and stack by the square of a line's length.
const maxVariableLine = 4096

var (
	// A stand-in is valid in a name and in a label. A variable's function may change its case.
	standInPattern  = regexp.MustCompile(`(?i)var0n(\d+)n`)
	functionPattern = regexp.MustCompile(`\$\{\w+([/%#]|:\d)[^${}\n]*\}`)
	unclosedPattern = regexp.MustCompile(`^[^\n]*\$\{[^}\n]*$`)
	// Other tools have variables too, as in $NAME and $(NAME).
	variablePattern = regexp.MustCompile(standInPattern.String() + `|\$[{(A-Za-z_]`)
)

// variables gives each clusterctl variable that has no default a stand-in, the same in all files.
type variables struct {
	names   []string
	numbers map[string]int
}

func (v *variables) standIn(name string) string {
	if v.numbers == nil {
		v.numbers = map[string]int{}
	}
	if _, known := v.numbers[name]; !known {
		v.numbers[name], v.names = len(v.names), append(v.names, name)
	}
	return fmt.Sprintf("var0n%dn", v.numbers[name])
}

// asWritten puts the variables back into a message.
func (v *variables) asWritten(message string) string {
	return standInPattern.ReplaceAllStringFunc(message, func(standIn string) string {
		if number, err := strconv.Atoi(standInPattern.FindStringSubmatch(standIn)[1]); err == nil && number < len(v.names) {
			return "${" + v.names[number] + "}"
		}
		return standIn
	})
}

// substitute goes line by line, so that all keep their numbers, and a shell script that is no template spoils no other line.
// A variable on a line of its own stands for a block of YAML, or for nothing. Those lines are emptied, and their numbers returned.
func (v *variables) substitute(data []byte) (substituted []byte, blocks []int) {
	substituted = make([]byte, 0, len(data))
	number := 0
	for line := range bytes.Lines(data) {
		if number++; len(line) <= maxVariableLine && bytes.Contains(line, []byte("${")) {
			line = v.substituteLine(line)
			if alone := bytes.TrimSpace(line); len(alone) > 0 && len(standInPattern.ReplaceAll(alone, nil)) == 0 {
				line, blocks = []byte("\n"), append(blocks, number)
			}
		}
		substituted = append(substituted, line...)
	}
	return substituted, blocks
}

func (v *variables) substituteLine(line []byte) []byte {
	// A function would cut a stand-in, and the library takes its arguments for a default. So the whole of it gets one.
	line = functionPattern.ReplaceAllFunc(line, func(call []byte) []byte { return []byte(v.standIn(string(call[2 : len(call)-1]))) })
	clusterctl := yamlprocessor.NewSimpleProcessor()
	defaults, err := clusterctl.GetVariableMap(line)
	if err != nil {
		return line
	}
	// After an error it returns the line as it was.
	line, _ = clusterctl.Process(line, func(name string) (string, error) {
		if defaults[name] != nil {
			return "", fs.ErrNotExist
		}
		return v.standIn(name), nil
	})
	return line
}

// lintVariables finds those that clusterctl cannot read, whose fields would otherwise go unchecked. Free text may hold any.
func lintVariables(v value) {
	for _, child := range v.children("annotations", "message") {
		lintVariables(child)
	}
	// A label's key is the end of the path.
	written := []byte(v.path + ": " + v.text())
	if len(written) > maxVariableLine || !bytes.Contains(written, []byte("${")) || whyUnrendered(written) != "" {
		return
	}
	if _, err := yamlprocessor.NewSimpleProcessor().GetVariableMap(written); err != nil {
		delete(v.settled, v.path)
		if unclosedPattern.Match(written) {
			v.fail("a variable has no closing brace, which clusterctl refuses: add one")
		} else {
			v.fail("clusterctl refuses a variable here: write it like ${NAME} or ${NAME:=default}, with only letters, digits and _ in its name")
		}
	}
}

func hasVariable(written string) bool {
	return variablePattern.MatchString(written)
}
