//go:build linux

package bench

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// figures are the samples of one measure, by contender.
type figures struct {
	title, unit string
	samples     map[string][]float64
	ratios      []ratio
}

// measured holds the figures of each benchmark that has not failed, for the tables at its end.
var measured []*figures

func measure(b *testing.B, title, unit string, ratios ...ratio) *figures {
	f := &figures{title, unit, map[string][]float64{}, ratios}
	b.Cleanup(func() {
		if b.Failed() {
			measured = slices.DeleteFunc(measured, func(other *figures) bool { return other == f })
		}
	})
	measured = append(measured, f)
	return f
}

func (f *figures) add(name string, sample float64) { f.samples[name] = append(f.samples[name], sample) }

func (f *figures) addTime(name string, since time.Time) {
	f.add(name, time.Since(since).Seconds()*1000)
}

func (f *figures) quartile(name string, q int) float64 {
	sorted := slices.Sorted(slices.Values(f.samples[name]))
	return sorted[(len(sorted)-1)*q/4]
}

// ratio compares two contenders' medians. With no bound it is only for comparison.
type ratio struct {
	of, to      string
	least, most float64
}

func atMost(most float64, of, to string) ratio   { return ratio{of: of, to: to, most: most} }
func atLeast(least float64, of, to string) ratio { return ratio{of: of, to: to, least: least} }
func compare(of, to string) ratio                { return ratio{of: of, to: to} }

func (r ratio) goal(result float64) string {
	goal := ""
	switch {
	case r.most != 0:
		goal = fmt.Sprint("at most ", r.most)
	case r.least != 0:
		goal = fmt.Sprint("at least ", r.least)
	}
	if result < r.least || r.most != 0 && result > r.most {
		goal += ": **missed**"
	}
	return goal
}

// digits rounds to three of them, or to a whole number.
func digits(x float64) string {
	if x >= 100 {
		return fmt.Sprintf("%.0f", x)
	}
	return fmt.Sprintf("%#.3g", x)
}

// printTables writes Markdown, as docs/benchmarks.md has it: the medians of the main contenders, and then each ratio.
func printTables() {
	if len(measured) == 0 {
		return
	}
	row := func(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }
	head := func(cells ...string) {
		fmt.Println()
		row(cells...)
		fmt.Println("|" + strings.Repeat("---|", len(cells)))
	}
	columns := []string{bare, npx, srt, docker, native, container}
	head(append([]string{"Measure"}, columns...)...)
	for _, f := range measured {
		cells := make([]string, len(columns))
		for i, name := range columns {
			if f.samples[name] != nil {
				cells[i] = fmt.Sprintf("%s (%s–%s)", digits(f.quartile(name, 2)), digits(f.quartile(name, 1)), digits(f.quartile(name, 3)))
			}
		}
		if strings.Join(cells, "") != "" {
			row(append([]string{f.title + ", " + f.unit}, cells...)...)
		}
	}
	head("Measure", "Of", "To", "Medians", "Ratio", "Goal")
	for _, f := range measured {
		title := f.title
		for _, r := range f.ratios {
			of, to := f.quartile(r.of, 2), f.quartile(r.to, 2)
			row(title, r.of, r.to, digits(of)+" / "+digits(to)+" "+f.unit, digits(of/to), r.goal(of/to))
			title = ""
		}
	}
}

// shuffled gives each contender a turn in each round, in another order each time.
func shuffled[T any](rounds int, all []T, turn func(T)) {
	for range rounds {
		for _, i := range rand.Perm(len(all)) {
			turn(all[i])
		}
	}
}
