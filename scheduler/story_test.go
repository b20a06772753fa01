package scheduler_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/chrefresh/chrefresh/internal/view"
	"github.com/chrefresh/chrefresh/parser"
	"github.com/chrefresh/chrefresh/scheduler"
)

// TestStories plays the files in testdata; README.md there gives their language.
func TestStories(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, chapter := range strings.Split("\n"+string(text), "\n== ")[1:] {
			title, body, _ := strings.Cut(chapter, "\n")
			t.Run(filepath.Base(file)+"/"+title, func(t *testing.T) { playStory(t, body) })
		}
	}
}

type story struct {
	*sim
	told    []string
	tickets map[view.ID]scheduler.Ticket
	quiet   view.ID // whose Publish is not worth a line
}

func playStory(t *testing.T, text string) {
	s := &story{tickets: map[view.ID]scheduler.Ticket{}}
	s.begin(t, 0)
	var want []string
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		want = append(want, line)
		if line[0] != '>' {
			s.told = append(s.told, line)
			s.do(line)
			s.answerAborts()
			s.answerWaits()
		}
	}
	require.Equal(t, strings.Join(want, "\n"), strings.Join(s.told, "\n"))
}

func (s *story) begin(t *testing.T, limit int) {
	s.sim = newSim(t, scheduler.Options{MaxConcurrency: limit})
	s.observe = s.narrate
}

func (s *story) say(format string, args ...any) {
	s.told = append(s.told, "> "+fmt.Sprintf(format, args...))
}

func (s *story) do(line string) {
	line, options, _ := strings.Cut(line, " | ")
	words := strings.Fields(line)
	verb, arg, rest := words[0], "", ""
	if len(words) > 1 {
		arg, rest = words[1], strings.Join(words[2:], " ")
	}
	id := view.ID(arg)
	switch verb {
	case "limit":
		limit, err := strconv.Atoi(arg)
		require.NoError(s.t, err)
		s.begin(s.t, limit)
	case "create", "alter", "replace":
		d := simDefinition(s.t, arg, rest)
		if _, owner, ok := strings.Cut(options, "by "); ok {
			d.Body.Definer, d.Name.Database, _ = strings.Cut(owner, " in ")
		}
		d.Body.Incremental, d.Body.RangeOfDays = strings.Contains(options, "incremental"), strings.Contains(options, "days")
		if strings.Contains(options, "job") {
			d.Body.Job, options = &view.Job{}, options+" empty"
			d.Refresh, _ = parser.ParseJobClause(d.Refresh.String())
		}
		var rebuild *view.Scope
		if strings.Contains(options, "rebuild") {
			rebuild = &view.Scope{Of: "another", Keeps: strings.Contains(options, "keeps")}
		}
		s.step(scheduler.Define{
			Reads: storyReads(options), Rebuild: rebuild, Reverts: strings.Contains(options, "reverts"),
			Definition: d, Reset: verb == "replace",
			Empty: strings.Contains(options, "empty"), Outdate: strings.Contains(options, "query"),
		})
	case "change":
		s.change(simName(arg))
	case "cascade":
		cascade := scheduler.Cascade{}
		for _, name := range words[1:] {
			cascade.Views = append(cascade.Views, view.ID(name))
		}
		s.step(cascade)
	case "behind":
		since := "nothing"
		if state := s.states[id]; !state.BehindSince().IsZero() {
			since = storyTime(state.BehindSince())
		}
		s.say("%s, reads %v", since, s.states[id].ReadsViews)
	case "rename":
		d := *s.defs[id]
		d.Name = simName(rest)
		s.step(scheduler.Define{Definition: &d})
	case "drop", "detach", "attach", "hold", "release":
		s.step(map[string]scheduler.Event{
			"drop": scheduler.Remove{View: id}, "detach": scheduler.Detach{View: id}, "attach": scheduler.Attach{View: id},
			"hold": scheduler.Hold{View: id}, "release": scheduler.Release{View: id},
		}[verb])
	case "refresh", "stop", "start", "pause", "cancel":
		control := scheduler.Control{Verb: view.Verb(strings.ToUpper(verb))}
		for _, name := range words[1:] {
			control.Views = append(control.Views, view.ID(name))
		}
		s.step(control)
	case "backfill":
		s.step(scheduler.Backfill{View: id, Range: view.Range{From: s.parse(words[2]), To: s.parse(words[3])}})
	case "rewind":
		rewind := scheduler.Rewind{View: id, Watermark: s.parse(words[2]), Range: s.core.Unbuilt(id)}
		if len(words) > 3 {
			rewind.Range = view.Range{From: s.parse(words[3]), To: s.parse(words[4])}
		}
		s.step(rewind)
	case "rebuild":
		s.step(scheduler.Rebuild{View: id, Discard: rest == "discard"})
	case "resume":
		s.step(scheduler.Resume{View: id, Watermark: s.parse(rest)})
	case "empty":
		s.step(scheduler.Mend{View: id, Mend: view.Mend{Cause: "emptied", Rewind: new(time.Time)}})
	case "lack":
		s.step(scheduler.Mend{View: id, Mend: view.Mend{Cause: "lacking", Redo: &view.Range{From: s.parse(words[2]), To: s.parse(words[3])}}})
	case "at":
		s.advance(s.parse(arg))
	case "jump":
		s.now = s.parse(arg)
		s.step(scheduler.Tick{})
	case "restart":
		s.now = s.parse(arg)
		for _, id := range s.restart(options == "stopped") {
			outcome := view.Interrupted
			if s.flights[id].published {
				outcome = view.Success
			}
			s.finish(id, view.Result{Outcome: outcome})
		}
	case "status":
		s.sayStatus(s.states[id])
	case "why":
		s.say("%q", scheduler.Explain(scheduler.Stored{Definition: s.defs[id], State: s.states[id]}, s.lookup, s.now))
	case "wait":
		s.tickets[id] = scheduler.Awaited(s.states[id])
		s.step(scheduler.Control{Verb: view.Wait, Views: []view.ID{id}})
	default:
		s.doAttempt(verb, id, rest)
	}
}

func storyReads(options string) *view.Reads {
	reads := view.Reads{Blind: strings.Contains(options, "blind")}
	if _, tables, ok := strings.Cut(options, "reads "); ok {
		for table := range strings.SplitSeq(strings.Fields(tables)[0], ",") {
			reads.Tables = append(reads.Tables, simName(table))
		}
	}
	reads.Single = len(reads.Tables) == 1 && !reads.Blind
	return &reads
}

func (s *story) doAttempt(verb string, id view.ID, rest string) {
	f := s.flights[id]
	require.NotNil(s.t, f, "%s is not running after:\n%s", id, strings.Join(s.told, "\n"))
	switch verb {
	case "stage":
		s.stage(id)
	case "fail":
		s.finish(id, view.Result{Outcome: view.Failed, Exception: rest})
	case "withhold":
		s.finish(id, view.Result{Outcome: view.Skipped, Reason: "run_if gave 0", Withheld: true})
	case "lose":
		s.finish(id, view.Result{Outcome: view.Failed, Exception: "unknown", Unknown: true})
	case "unchanged":
		s.finish(id, view.Result{Outcome: view.Skipped, Reason: "unchanged"})
	case "succeed":
		r, ok := f.Range, true
		if until, limited := strings.CutPrefix(rest, "until "); limited {
			r, ok = f.def.Limit(f.Attempt, s.states[id].Watermark, s.parse(until))
		}
		if !ok {
			s.finish(id, view.Result{Outcome: view.Skipped, Reason: "not complete"})
			return
		}
		if s.quiet = id; !f.staged {
			s.stage(id)
		}
		s.quiet = ""
		require.True(s.t, f.published, "%s may not publish after:\n%s", id, strings.Join(s.told, "\n"))
		s.finish(id, s.result(id, view.Success, r))
	default:
		s.t.Fatalf("unknown command %s", verb)
	}
}

func (s *story) answerAborts() {
	for _, id := range slices.Sorted(maps.Keys(s.flights)) {
		if s.flights[id].aborted {
			s.finish(id, view.Result{Outcome: view.Cancelled})
		}
	}
}

func (s *story) answerWaits() {
	for _, id := range slices.Sorted(maps.Keys(s.tickets)) {
		done, err := s.tickets[id].Done(s.view(id), s.parent)
		switch {
		case !done:
			continue
		case err != nil:
			s.say("wait for %s fails: %v", id, err)
		default:
			s.say("wait for %s ends", id)
		}
		delete(s.tickets, id)
	}
}

func (s *story) narrate(action scheduler.Action) {
	id := action.View
	switch action.Kind {
	case scheduler.Start:
		a := s.flights[id]
		text := fmt.Sprintf("%s starts for %s", id, storyTime(a.Slot))
		if a.Backfill {
			text = fmt.Sprintf("%s backfills", id)
		}
		if a.Backfill && a.def.IsJob() {
			text += " " + storyTime(a.Slot)
		}
		if a.Rebuild != 0 {
			text = fmt.Sprintf("%s rebuilds", id)
		}
		if !a.Range.To.IsZero() {
			text += fmt.Sprintf(" [%s, %s)", storyTime(a.Range.From), storyTime(a.Range.To))
		}
		if a.Trigger == view.BySource {
			text += ", for a change"
		}
		if a.Backfill && a.Careful {
			text += ", with care"
		}
		if a.Number > 1 {
			text += fmt.Sprintf(", attempt %d", a.Number)
		}
		s.say("%s", text)
	case scheduler.Publish:
		if id != s.quiet {
			s.say("%s publishes", id)
		}
	case scheduler.Abort:
		s.say("%s is aborted", id)
	case scheduler.Log:
		if e := action.Entry; e.Outcome != view.Success && e.Outcome != view.Failed {
			s.say("log %s %s %s: %s", id, storyTime(e.Slot), e.Outcome, e.Reason)
		}
	}
}

func (s *story) sayStatus(state view.State) {
	text := string(state.Status)
	if !state.NextRefresh.IsZero() {
		text += ", next " + storyTime(state.NextRefresh)
	}
	if state.Retry > 0 {
		text += fmt.Sprintf(", retry %d", state.Retry)
	}
	if !state.Watermark.IsZero() {
		text += ", watermark " + storyTime(state.Watermark)
	}
	if state.Exception != "" {
		text += ", exception " + state.Exception
	}
	s.say("%s", text)
}

// storyTime leaves out the day on which stories begin, and zeros at the end.
func storyTime(t time.Time) string {
	text := strings.TrimSuffix(t.Format("2006-01-02T15:04:05.999"), ":00")
	return strings.TrimPrefix(strings.TrimSuffix(text, "T00:00"), "2030-01-07T")
}

func (s *story) parse(text string) time.Time {
	if !strings.Contains(text, "-") {
		text = "2030-01-07T" + text
	}
	const whole = "2006-01-02T00:00:00"
	t, err := time.Parse("2006-01-02T15:04:05", text+whole[min(len(text), len(whole)):])
	require.NoError(s.t, err)
	return t
}
