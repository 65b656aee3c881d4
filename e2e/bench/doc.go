// Package bench measures a sandboxed server beside the other ways to run it. It has only benchmarks, which `make bench`
// runs; docs/benchmarks.md has their method.
package bench
