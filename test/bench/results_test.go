package bench_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"text/tabwriter"

	"github.com/hosted-registry/hosted-registry/test/sandbox"
)

const ours = "ours"

// result is one figure.
type result struct {
	Measure string  `json:"measure"`
	Subject string  `json:"subject"`
	Value   float64 `json:"value"`
	Unit    string  `json:"unit"`
	// Target and Met are set only for our programs.
	Target string `json:"target,omitempty"`
	Met    *bool  `json:"met,omitempty"`
}

type target struct {
	text string
	met  func(float64) bool
}

var (
	noTarget target
	// none is for what must not happen on any machine. It alone fails the run.
	none = target{"0", func(v float64) bool { return v == 0 }}
)

func atMost(limit float64) target {
	return target{fmt.Sprint("<= ", limit), func(v float64) bool { return v <= limit }}
}

// within is for a difference, whose noise shows on either side.
func within(limit float64) target {
	return target{fmt.Sprint("±", limit), func(v float64) bool { return math.Abs(v) <= limit }}
}

func atLeast(limit float64) target {
	return target{fmt.Sprint(">= ", limit), func(v float64) bool { return v >= limit }}
}

var results struct {
	sync.Mutex
	all []result
}

func report(subject, measure string, value float64, unit string, t target) {
	r := result{Measure: measure, Subject: subject, Value: math.Round(value*1000) / 1000, Unit: unit}
	if t.met != nil && subject == ours {
		r.Target, r.Met = t.text, new(t.met(value))
	}
	fmt.Printf("    %s, %s: %v %s\n", measure, subject, r.Value, unit)
	results.Lock()
	defer results.Unlock()
	results.all = append(results.all, r)
}

func TestMain(m *testing.M) {
	code := m.Run()
	if len(results.all) > 0 {
		if err := printResults(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	if slices.ContainsFunc(results.all, func(r result) bool { return r.Target == none.text && !*r.Met }) {
		code = 1
	}
	os.Exit(code)
}

func printResults() error {
	// The same measure of different programs stands together.
	first := func(r result) int {
		return slices.IndexFunc(results.all, func(other result) bool { return other.Measure == r.Measure })
	}
	sorted := slices.SortedStableFunc(slices.Values(results.all), func(a, b result) int { return first(a) - first(b) })
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "\nMEASURE\tOF\tVALUE\tTARGET") // Flush reports any error.
	for _, r := range sorted {
		if r.Met != nil && !*r.Met {
			r.Target += "  MISSED"
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s %s\t%s\n", r.Measure, r.Subject, strconv.FormatFloat(r.Value, 'f', -1, 64), r.Unit, r.Target)
	}
	encoded, err := json.MarshalIndent(sorted, "", "  ")
	return errors.Join(err, table.Flush(), sandbox.WriteFiles(*outputDir, map[string][]byte{"results.json": append(encoded, '\n')}))
}
