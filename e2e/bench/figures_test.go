//go:build linux

package bench

import (
	"fmt"
	"slices"
	"time"
)

// figures are the samples of one measure, by contender.
type figures struct {
	title, unit string
	names       []string
	samples     map[string][]float64
}

func measure(title, unit string) *figures {
	return &figures{title: title, unit: unit, samples: map[string][]float64{}}
}

func (f *figures) add(name string, sample float64) {
	if f.samples[name] == nil {
		f.names = append(f.names, name)
	}
	f.samples[name] = append(f.samples[name], sample)
}

func millisecondsSince(t time.Time) float64 { return time.Since(t).Seconds() * 1000 }

func (f *figures) quartile(name string, q int) float64 {
	sorted := slices.Sorted(slices.Values(f.samples[name]))
	return sorted[(len(sorted)-1)*q/4]
}

// target is a bound on the ratio of two contenders' medians.
type target struct {
	of, to string
	bound  string
}

// print writes the medians with their quartiles, and then the ratios.
func (f *figures) print(targets ...target) {
	fmt.Printf("\n%s, in %s: median (quartiles)\n", f.title, f.unit)
	for _, name := range f.names {
		fmt.Printf("  %-22s %9.4g  (%.4g to %.4g, %d samples)\n", name, f.quartile(name, 2), f.quartile(name, 1), f.quartile(name, 3), len(f.samples[name]))
	}
	for _, t := range targets {
		fmt.Printf("  %s / %s = %.3f, target %s\n", t.of, t.to, f.quartile(t.of, 2)/f.quartile(t.to, 2), t.bound)
	}
}

// interleave gives each contender a turn in each round, starting with another each time.
func interleave[T any](rounds int, all []T, turn func(T)) {
	for round := range rounds {
		for i := range all {
			turn(all[(round+i)%len(all)])
		}
	}
}
