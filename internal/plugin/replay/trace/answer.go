package trace

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"time"

	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

// JSON may follow remarks, and a table's title may begin with a bracket.
var jsonStart = regexp.MustCompile(`^(?:\s|(?:#|//|\x60{3}).*\n)*(\{\s*["}]|\[\s*[{\]])`)

// answer is what Prometheus says to a query. promtool prints only the Result.
type answer struct {
	Status, Error string
	Warnings      []string
	Data          struct {
		ResultType string
		Result     json.RawMessage
	}
}

type series struct {
	Metric map[string]string
	Values []sample
}

// sample is a pair like [1900000000, "1"].
type sample struct {
	second int64
	on     bool
}

func (s *sample) UnmarshalJSON(pair []byte) error {
	at, value, _ := bytes.Cut(bytes.Trim(pair, "[]"), []byte(","))
	seconds, atErr := strconv.ParseFloat(string(bytes.TrimSpace(at)), 64)
	// A sum over replicas of kube-state-metrics is above 1, and an average may be a fraction.
	number, err := strconv.ParseFloat(string(bytes.Trim(value, "\" \t\r\n")), 64)
	if atErr != nil || err != nil || !(seconds < 1e11) || !isPlausible(time.Unix(int64(seconds), 0)) {
		return fmt.Errorf(`%s is not a sample like [1900000000,"1"]: pass the answer as Prometheus gave it`, quoted(string(pair)))
	}
	s.second, s.on = int64(seconds), number > 0
	return nil
}

// addAnswers takes any number in a row, since Prometheus gives only 11,000 steps at a time.
func (b *builder) addAnswers(data []byte, linesAbove int) error {
	var all samples
	lineAt := func(offset int64) int { return linesAbove + 1 + bytes.Count(data[:offset], []byte("\n")) }
	for decoder := json.NewDecoder(bytes.NewReader(data)); ; {
		rest := bytes.TrimLeft(data[decoder.InputOffset():], " \t\r\n")
		if len(rest) == 0 {
			return b.addSamples(&all)
		}
		start := int64(len(data) - len(rest))
		result, err := b.nextResult(decoder, rest[0] == '[')
		if err == nil {
			err = all.add(b, result)
		}
		switch syntax := (&json.SyntaxError{}); {
		case errors.Is(err, io.ErrUnexpectedEOF):
			return lineError{lineAt(int64(len(data) - 1)), errors.New("the JSON breaks off: save the whole answer")}
		case errors.As(err, &syntax):
			return lineError{lineAt(min(syntax.Offset, int64(len(data)))), fmt.Errorf("this is not JSON (%w): pass the answer as Prometheus gave it", err)}
		case errors.As(err, new(*json.UnmarshalTypeError)):
			return lineError{lineAt(start), errNoAnswer}
		case err != nil:
			return lineError{lineAt(start), err}
		}
	}
}

var errNoAnswer = errors.New("this JSON is not Prometheus' answer to a range query: save that of /api/v1/query_range, or pass a CSV file")

func (b *builder) nextResult(decoder *json.Decoder, bare bool) (result []series, err error) {
	if bare {
		err = decoder.Decode(&result)
		return result, err
	}
	var a answer
	switch err := decoder.Decode(&a); {
	case err != nil:
		return nil, err
	case a.Status == "error":
		return nil, fmt.Errorf("the query failed, so correct it. Prometheus says: %s", text.Line(a.Error, 300))
	case a.Data.ResultType == "vector":
		return nil, errors.New("this is the answer to an instant query, which has no history: use /api/v1/query_range")
	case a.Data.ResultType != "matrix" || a.Data.Result == nil:
		return nil, errNoAnswer
	}
	if len(a.Warnings) > 0 && len(b.Notes) == 0 {
		b.note("The answer may be incomplete. Prometheus warns: %s", text.Line(a.Warnings[0], 300))
	}
	err = json.Unmarshal(a.Data.Result, &result)
	return result, err
}
