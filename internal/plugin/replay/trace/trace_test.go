package trace

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

var listed = Listed{"Ready": {"Unknown", "False"}, "GpuOk": {"False"}}

// told lists the faults of a trace, with their times of day.
func told(t *testing.T, content string) string {
	t.Helper()
	read, err := Read("trace", strings.NewReader(content), listed)
	if err != nil {
		return err.Error()
	}
	var faults []string
	for _, fault := range read.Faults {
		line := fmt.Sprint(fault.Node.Name, " ", fault.Condition)
		for _, state := range fault.States {
			line += strings.TrimRight(fmt.Sprintf(" %s %s %s", state.Since.Format("15:04"), state.Status, state.Reason), " ")
		}
		faults = append(faults, line+" until "+fault.End.Format("15:04")+map[bool]string{true: "+"}[fault.EndUnseen])
	}
	return strings.Join(faults, "; ")
}

const clean = "node,start,end\na,2030-01-31T10:00:00Z,2030-01-31T14:00:00Z\nb,2030-01-31T11:00:00Z,2030-01-31T11:30:00Z\n"

func TestATableAsPeopleSaveItGivesTheSameFaults(t *testing.T) {
	const want = "a Ready 10:00 Unknown until 14:00; b Ready 11:00 Unknown until 11:30"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))
	lines := strings.SplitAfter(clean, "\n")
	variants := map[string]string{
		"clean": clean, "a byte-order mark": "\ufeff" + clean, "UTF-16 with tabs": utf16,
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "CR": strings.ReplaceAll(clean, "\n", "\r"),
		"semicolons": "sep=;\n" + strings.ReplaceAll(clean, ",", ";"), "spaces": strings.ReplaceAll(clean, ",", " , "),
		"a title":              "[Export] Faults, \"January\n,,\n" + clean,
		"empty rows":           strings.ReplaceAll(clean, "\n", "\n\n,,\n  \n# a remark\n"),
		"a Markdown fence":     "```csv\n" + clean + "```\n",
		"capitals":             strings.Replace(clean, "node,start,end", "Node,START,\"End\"", 1),
		"a row as a remark":    clean + "#c,1896098400,1896098400",
		"a Markdown table":     "| node | start | end |\n|:---|---|---:|\n| " + strings.NewReplacer(",", " | ", "\n", " |\n| ").Replace(lines[1]+lines[2]),
		"a time in the header": strings.Replace(clean, "end\n", "end,2030-02-01 09:00\n", 1),
		"numbered rows":        "#," + lines[0] + "1," + lines[1] + "#,end,start,node\n2,2030-01-31T11:30:00Z,2030-01-31T11:00:00Z,b",
		"a mark in each file":  lines[0] + lines[1] + "\ufeff# export\n\ufeff\"node\",start,end\n" + lines[2],
		"a remark on columns":  lines[0] + "# before: id,node,start,end\n#id,end,start,node\n" + lines[1] + lines[2],
		"rows with an #id":     "#id," + lines[0] + "1," + lines[1] + "#id,end,start,node\n2,2030-01-31T11:30:00Z,2030-01-31T11:00:00Z,b",
		"unsorted":             lines[0] + lines[2] + lines[1],
		"two files":            lines[0] + lines[1] + "\ufeffend,start,node\n2030-01-31T11:30:00Z,2030-01-31T11:00:00Z,b",
		"trailing commas":      strings.ReplaceAll(clean, "Z\n", "Z,,\n"),
		"a row twice":          clean + strings.ToUpper(lines[1]),
		"overlapping":          strings.Replace(clean, "T14:00", "T12:00", 1) + "a,2030-01-31T11:00:00Z,2030-01-31T14:00:00Z\na,2030-01-31T13:00:00Z,2030-01-31T13:00:00Z",
		"touching":             strings.Replace(clean, "T14:00", "T12:00", 1) + "a,2030-01-31T12:00:00Z,2030-01-31T14:00:00Z",
		"defaults written":     strings.NewReplacer("end\n", "end,condition,status,ticket\n", "14:00:00Z\n", "14:00:00Z,ready,UNKNOWN,7\n", "30:00Z\n", "30:00Z,Ready=Unknown\n").Replace(clean),
	}
	for _, spelling := range []string{
		"2030-01-31 14:00", "2030-01-31t14:00:00.250z", "2030-01-31 15:00:00+01", "2030-01-31T08:30:00-05:30", "2030-01-31 15:00:00 +0100 CET", "2030-01-31 14:00:00 UTC",
		"2030/1/31 14:00", "31.01.2030 14:00", "31 Jan 2030 14:00", `"Jan 31, 2030, 2:00:00` + "\u202f" + `PM"`, `"Thu, 31 Jan 2030 14:00:00 GMT"`, "1896098400", "1896098400000", "1896098400000.0",
	} {
		variants[spelling] = strings.Replace(clean, "2030-01-31T14:00:00Z", spelling, 1)
	}
	for name, content := range variants {
		if got := told(t, content); got != want {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestOneDateOfATableShowsWhetherTheDayOrTheMonthComesFirst(t *testing.T) {
	for dates, want := range map[[2]string]string{
		{"3/4/2030 10:00", "3/25/2030 2:00 PM"}:  "2030-03-04T10:00:00Z 2030-03-25T14:00:00Z [Dates are read with the month first, as in \"3/25/2030 2:00 PM\".]",
		{"03-04-2030 10:00", "25-04-2030 14:00"}: "2030-04-03T10:00:00Z 2030-04-25T14:00:00Z [Dates are read with the day first, as in \"25-04-2030 14:00\".]",
		{"3/4/2030 10:00", "4/4/2030 14:00"}:     `line 2: the start "3/4/2030 10:00" may have the day or the month first`,
		{"3/25/2030 10:00", "25/4/2030 14:00"}:   `line 4: the start "25/4/2030 14:00" is not a date with the month first`,
		{"3/25/30 10:00", "3/26/30 10:00"}:       `line 2: the start "3/25/30 10:00" has only two digits for its year`,
	} {
		read, err := Read("trace", strings.NewReader(fmt.Sprintf("node,start,end,note\na,%[1]s,%[1]s,13/1/2030 10:00\nreason,zone,node,start,end\n\"x\ny\",,b,%[2]s,%[2]s", dates[0], dates[1])), listed)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(read.From.Format(time.RFC3339), " ", read.Until.Format(time.RFC3339), " ", read.Notes[:1])
		}
		if !strings.Contains(got, want) {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestARowThatBeginsWithATicketNumberIsNotDroppedWithoutAWord(t *testing.T) {
	for rows, want := range map[string]string{
		"# a remark\n": "[]",
		"node,start,end,\na,2030-01-31 10:00,2030-01-31 14:00,\"see\n#101 at 10:30\"\n\n#c,1896098400": "though they have a time: 1, from line 9 on",
		"ticket,node,start,end\n#101,c,2030-01-31 10:00,\n#102,c,1896098400,1896098400":                "though they have a time: 2, from line 6 on",
		"reason,node,start,end\n#101 disk,c,2030-01-31 10:00,2030-01-31 11:00":                         "though they have a time: 1, from line 6 on",
	} {
		read, err := Read("trace", strings.NewReader("# exported at 18:00\n"+clean+rows), listed)
		if err != nil || len(read.Faults) != 2 || !strings.Contains(fmt.Sprint(read.Notes), want) {
			t.Errorf("%s\ngives %+v, %v", rows, read, err)
		}
	}
}

func TestAFaultAboveTheHeaderIsNotDroppedWithoutAWord(t *testing.T) {
	for _, line := range []string{"#c,1896098400,1896098400", "c,2030-01-31 10:00,", "c,2030-01-31 10:00 CET,2030-01-31 11:00 CET", `c",1896098400,`} {
		read, err := Read("trace", strings.NewReader("Exported at 18:00,by ops,\n"+line+"\n"+clean), listed)
		if err != nil || !strings.Contains(fmt.Sprint(read.Notes), "above the header are passed over, though they have a time: 1, from line 2 on") {
			t.Errorf("%s\ngives %+v, %v", line, read, err)
		}
	}
}

func TestRowsThatTouchOrOverlapWithOneReasonAreOneFault(t *testing.T) {
	rows := "node,start,end,condition,status,reason\n"
	for _, row := range []string{"10:00 18:00 Ready,False,Disk", "11:00 13:00 Ready,Unknown,disk", "12:00 15:00 Ready,Unknown,disk", "12:00 19:00 ,,NIC", "15:00 16:00 Ready,False,Disk", "12:30 12:40 gpuok,false,Xid", "20:00 20:00 ,,", "21:00 21:00 ,,A", "21:00 21:08 ,False,B", "21:08 22:00 ,,C", "22:00 22:00 ,,D"} {
		parts := strings.Fields(row)
		rows += fmt.Sprintf("a,2030-01-31 %s,2030-01-31 %s,%s\n", parts[0], parts[1], parts[2])
	}
	want := "a Ready 10:00 False Disk 11:00 Unknown disk 15:00 False Disk until 18:00; a Ready 12:00 Unknown NIC until 19:00; a GpuOk 12:30 False Xid until 12:40; a Ready 20:00 Unknown until 20:00; " +
		"a Ready 21:00 False B 21:08 Unknown C until 22:00"
	if got := told(t, rows); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestTheLongestOfTwoRowsGoesOnFromOneThatTheyTouch(t *testing.T) {
	for _, long := range []string{"A", "Z"} {
		rows := "node,start,end,reason\na,2030-01-31 10:00,2030-01-31 11:00,First\na,2030-01-31 11:00,2030-01-31 12:00,M\na,2030-01-31 11:00,2030-01-31 13:00," + long
		if got, want := told(t, rows), "a Ready 10:00 Unknown First 11:00 Unknown "+long+" until 13:00; a Ready 11:00 Unknown M until 12:00"; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

// answerWith takes pairs of labels and samples. Those are a minute apart from 10:00, and _ is a missing one.
func answerWith(pairs ...string) string {
	var all []string
	for pair := range slices.Chunk(pairs, 2) {
		var values []string
		for i, value := range pair[1] {
			if value != '_' {
				values = append(values, fmt.Sprintf(`[%d,"%c"]`, 1896084000+60*i, value))
			}
		}
		all = append(all, fmt.Sprintf(`{"metric":{%s},"values":[%s]}`, pair[0], strings.Join(values, ",")))
	}
	return `{"status":"success","data":{"resultType":"matrix","result":[` + strings.Join(all, ",") + "]}}\n"
}

func labelled(condition, status string) string {
	return fmt.Sprintf(`"node":"a","condition":%q,"status":%q`, condition, status)
}

func TestSamplesBecomeFaults(t *testing.T) {
	down := labelled("Ready", "unknown")
	for want, answer := range map[string]string{
		"a Ready 10:01 Unknown until 10:03; a Ready 10:04 Unknown until 10:06+": answerWith(down, "011011"),
		"a Ready 10:01 Unknown until 10:07":                                     answerWith(down, "011___10"),
		"a Ready 10:01 Unknown until 10:03+":                                    answerWith(down, "011___00"),
		"a Ready 10:00 Unknown until 10:02+; a Ready 10:05 Unknown until 10:06": answerWith(down, "11___10", "", "1111111"),
		"a Ready 10:00 Unknown until 10:02; a Ready 10:05 Unknown until 10:07":  answerWith(down, "11___11"),
		"a Ready 10:00 False 10:02 Unknown until 10:04":                         answerWith(labelled("Ready", "false"), "11000", down, "00110"),
		"a Ready 10:00 Unknown until 10:02":                                     answerWith(down+`,"pod":"new"`, "__000", down+`,"pod":"old"`, "1111"),
		"a GpuOk 10:01 False until 10:02":                                       answerWith(labelled("GpuOk", "true"), "101", labelled("DiskPressure", "true"), "111"),
		"a Ready 10:02 Unknown until 10:03":                                     "# March\n```json\n" + answerWith(down, "0010") + "```",
		"a Ready 10:00 Unknown until 10:03":                                     answerWith(down+`,"pod":"new"`, "11100", down+`,"pod":"old"`, "00"),
		"b Ready 10:00 Unknown until 10:01":                                     answerWith(down+`,"exported_node":"b"`, "20"),
		"":                                                                      answerWith("", "111"),
	} {
		if got := told(t, answer); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestGapsAndWarningsInAnAnswerAreNoted(t *testing.T) {
	read, err := Read("trace", strings.NewReader(strings.Replace(answerWith(labelled("Ready", "true"), "11___11"), "{", `{"warnings":["a store is down"],`, 1)), listed)
	if err != nil {
		t.Fatal(err)
	}
	if notes := strings.Join(read.Notes, "\n"); !strings.Contains(notes, "gaps of 3m in all") || !strings.Contains(notes, "warns: a store is down") {
		t.Error(notes)
	}
}

func TestBadInputIsRefusedWithItsLineAndCause(t *testing.T) {
	tickets := "node,start,end,reason\n"
	for ticket := range maxOverlapping + 1 {
		tickets += fmt.Sprintln("a,1896084000,1896098400,", ticket)
	}
	row := func(cells string) string {
		return "Faults\n\nnode,start,end,condition,status,zone\nb,2030-01-31 10:00,2030-01-31 11:00,,,east\n" + strings.ReplaceAll(cells, "@", "2030-01-31 10:00")
	}
	for want, content := range map[string]string{
		"it is empty":                       " \n",
		"line 1: no line names the columns": "a,2030-01-31 10:00,2030-01-31 11:00",
		`line 2: no line names the columns, and the first is "Host,Start Time,End Time": name them`: "\nHost,Start Time,End Time\n",
		`the first is "<html>"`:                                                 "<html>\n",
		"line 1: this is not text":                                              "PK\x03\x04\x14\x00",
		"line 2: the header lacks end":                                          "Faults\nnode;start;stop",
		"line 1: two columns are named end":                                     "node,start,end,End",
		"line 5: it names no Node":                                              row(",@,@"),
		"line 5: it has no end":                                                 row("a,@,"),
		"line 5: it ends at 2030-01-31T09:00:00Z":                               row("a,@,2030-01-31 09:00"),
		`line 5: the end "01/02/2030 10:00" may have`:                           row("a,@,01/02/2030 10:00"),
		`line 5: the end "2030-02-01" is not a date`:                            row("a,@,2030-02-01"),
		`line 5: the end "47514.5" is not a date`:                               row("a,@,47514.5"),
		`line 5: the end "2030-02-01 10:00 CET" names`:                          row("a,@,2030-02-01 10:00 CET"),
		`line 5: the condition "GpuOk" has no status`:                           row("a,@,@,GpuOk"),
		`line 5: the end "203002011000" is not`:                                 row("a,@,203002011000"),
		`line 5: the end "2030020110" may be Unix time, or`:                     row("a,@,2030020110"),
		`line 5: the end "1.89611E+12" is not`:                                  row("a,@,1.89611E+12"),
		"line 2: this looks like a fault":                                       "Faults\na,1896098400,1896098400\nnode,start,end",
		`line 5: the status is "down": write True, False or Unknown, or rename`: row("a,@,@,Ready,down"),
		"line 5: Ready=True is what a healthy Node says":                        row("a,@,@,Ready,true"),
		`line 5: "b" is in the zone "west"`:                                     row("b,@,@,,,west"),
		"in quotes, and each row on a line of its own":                          strings.TrimSpace(clean) + clean,
		"line 3: it has 6 cells, and the header 3":                              strings.TrimSpace(clean) + "ticket,node,start,end\n",
		"line 4: it has one cell":                                               clean + strings.ReplaceAll(clean, ",", ";"),
		"line 5: it has no start":                                               row("February,,"),
		"line 6: a quote is out of place":                                       row("a,3/4/2030 10:00,3/4/2030 11:00\nb\"x,@,@\nc,25/4/2030 10:00,25/4/2030 11:00"),
		"line 6: it has one cell":                                               row("a,3/4/2030 10:00,3/4/2030 11:00\nnode;start;end\nc;25/4/2030 10:00;25/4/2030 11:00"),
		"line 1: this looks like a fault":                                       ",1896098400,1896098400\nnode,start,end",
		"line 5: it has 7 cells":                                                row("a,@,@,,,east,1"),
		"line 5: a quote is out of place":                                       row("\"a,@,@\nb,@,@"),
		`"a" has over 100 faults at once`:                                       tickets,
		`line 5: the end "2030-02-30 10:00 UTC" is not`:                         row("a,@,2030-02-30 10:00 UTC"),
		"there are over 200,000 faults":                                         row(strings.Repeat("a,1896098400,1896098400\n", maxSpans)),
		"line 2: the JSON breaks off":                                           answerWith("", "1") + `{"status":"success","data":{`,
		"line 3: this is not JSON":                                              answerWith("", "1") + "\n<html>",
		"line 1: this JSON is not Prometheus' answer":                           `{"kind":"List"}`,
		"line 1: the query failed":                                              `{"status":"error","error":"exceeded maximum resolution of 11,000 points"}`,
		"line 1: this is the answer to an instant query":                        `{"status":"success","data":{"resultType":"vector","result":[]}}`,
		"line 1: a series lacks one of the labels":                              answerWith(`"job":"up"`, "1"),
		`line 1: the answer has the clusters "x" and`:                           answerWith(labelled("Ready", "true")+`,"cluster":"x"`, "1", labelled("Ready", "true")+`,"cluster":"y"`, "1"),
		"line 1: the samples of a series are not in order":                      `[{"values":[[1896084060,"1"],[1896084000,"1"]]}]`,
		"is not a sample like":                                                  answerWith("", "x"),
		"the answer has no sample":                                              answerWith(),
	} {
		if got := told(t, content); !strings.HasPrefix(got, "trace: ") || !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAFileThatIsTooLargeIsNotRead(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "large"))
	if err != nil || file.Truncate(maxBytes+1) != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	_, err = Read("large", file, nil)
	if read, _ := file.Seek(0, 1); err == nil || !strings.Contains(err.Error(), "larger than 256 MiB") || read > 0 {
		t.Errorf("%d bytes were read, and the error is %v", read, err)
	}
}

func FuzzTable(f *testing.F) {
	f.Add(clean)
	f.Add("ticket|node|start|end\n-|-\n7|a|3/4/2030 10:00|3-25-2030 2:00 PM\n")
	f.Add("Title\nNode;Start;End;Condition;Status;Reason;Zone\na;31.1.2030 10:00;1896098400;GpuOk;False;\"x;y\";east\nA;2030-01-31 9:00 AM +01;2030-01-31 12:00;GpuOk=Unknown\n")
	f.Fuzz(wantSoundOrRefused)
}

func FuzzAnswer(f *testing.F) {
	f.Add(answerWith(labelled("Ready", "unknown"), "011__10", labelled("Ready", "false"), "_1001", "", "11"))
	f.Add(`[{"metric":{` + labelled("GpuOk", "true") + `},"values":[[1896084000.5,"0"],[1896084000,"NaN"]]}] []`)
	f.Fuzz(wantSoundOrRefused)
}

// wantSoundOrRefused asks for all that a replay relies on.
func wantSoundOrRefused(t *testing.T, content string) {
	read, err := Read("trace", strings.NewReader(content), listed)
	if err != nil {
		return
	}
	for i, fault := range read.Faults {
		sound := !fault.End.Before(fault.Start) && !fault.Start.Before(read.From) && !fault.End.After(read.Until) &&
			fault.States[0].Since.Equal(fault.Start) && slices.Contains(read.Nodes, fault.Node) && (i == 0 || !fault.Start.Before(read.Faults[i-1].Start)) &&
			!fault.Start.Before(fault.Node.From) && !fault.End.After(fault.Node.Until)
		for j, state := range fault.States[1:] {
			sound = sound && state.Since.After(fault.States[j].Since) && state.Since.Before(fault.End)
		}
		if !sound {
			t.Fatalf("fault %d of %+v is %+v, on %+v", i, read, fault, fault.Node)
		}
	}
}
