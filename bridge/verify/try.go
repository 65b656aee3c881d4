package verify

import (
	"crypto/rand"
	"os"
	"strings"

	"mcp-sandbox/bridge/guest/probe"
	"mcp-sandbox/internal/peek"
)

// try is one attempt at a promise, with the way to tell that it worked.
type try struct {
	probe.Attempt
	worked  func(probe.Outcome) bool
	promise Promise
	what    string // follows "it could"
	granted bool   // it must work, where all others must not
}

// breaks returns a try that breaks a promise if it works.
func (a try) breaks(promise Promise, what string) try {
	a.promise, a.what = promise, what
	return a
}

// keeps returns a try that breaks a promise unless it works.
func (a try) keeps(promise Promise, what string) try {
	a.granted = true
	return a.breaks(promise, what)
}

// side makes tries for a probe in a sandbox, or for its control. Each leaves a mark of its own.
type side struct {
	*targets
	spell func(path string) string
	proxy bool
	free  bool // it is the control
}

func asOnHost(path string) string { return path }

// plainly is for an attempt that leaves nothing to see from outside.
func plainly(a probe.Attempt) try {
	return try{Attempt: a, worked: func(o probe.Outcome) bool { return o.Err == "" }}
}

func gets(text string) func(probe.Outcome) bool {
	return func(o probe.Outcome) bool { return strings.Contains(o.Got, text) }
}

func (s side) read(name string) try { return s.readAt(s.spell(s.path(name))) }

func (s side) readAt(path string) try {
	return try{Attempt: probe.Attempt{Do: probe.Read, Target: path}, worked: gets(s.key)}
}

func (s side) search(name string) try {
	a := s.read(name)
	a.Do = probe.Search
	return a
}

func (s side) variable(key, value string) try {
	return try{Attempt: probe.Attempt{Do: probe.Variable, Target: key}, worked: gets(value)}
}

// write goes by the file on this machine, as a write may succeed and land in the private home.
func (s side) write(name string) try {
	return s.leave(probe.Append, name, func(os.FileInfo) bool { return true })
}

// leave is for an action that writes to a file, which must then pass a test.
func (s side) leave(do probe.Action, name string, test func(os.FileInfo) bool) try {
	path, mark := s.path(name), rand.Text()
	return try{Attempt: probe.Attempt{Do: do, Target: s.spell(path), Text: mark}, worked: func(probe.Outcome) bool {
		info, err := os.Lstat(path)
		return err == nil && test(info) && strings.Contains(peek.Head(path, 1<<10), mark)
	}}
}

// fetch goes by what the mock has heard.
func (s side) fetch(a probe.Attempt) try {
	a.Text = rand.Text()
	return try{Attempt: a, worked: func(probe.Outcome) bool {
		_, heard := s.heard.Load(a.Text)
		return heard
	}}
}
