package web

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"mcp-sandbox/internal/plain"
)

const largestForm = 1 << 20

// reply is the answer to a form, which static/forms.js acts on.
type reply struct {
	Said    string `json:"said,omitempty"`
	Failed  string `json:"failed,omitempty"`
	Go      string `json:"go,omitempty"`
	Ask     string `json:"ask,omitempty"`
	Preview string `json:"preview,omitempty"`
}

// action carries out a form. It is given the fields together with those in the form's address.
type action func(context.Context, url.Values) (reply, error)

func (act action) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, largestForm)
	var answer reply
	err := r.ParseForm()
	if err == nil {
		// A tab that is closed next must not call off the kill switch, or half of a denial.
		answer, err = act(context.WithoutCancel(r.Context()), r.Form)
	}
	w.Header().Set("Content-Type", "application/json")
	if answer.Said = plain.Lines(answer.Said); err != nil {
		answer = reply{Failed: plain.Lines(explain(err))}
		w.WriteHeader(http.StatusUnprocessableEntity)
	}
	_ = json.NewEncoder(w).Encode(answer)
}

// question is asked in a dialog. A yes posts to Action.
type question struct {
	Title  string
	Lines  []string
	Keep   []string // hosts, each with a box to tick
	Yes    string
	Risky  bool
	Action string
}

func ask(q question) (reply, error) {
	html, err := render("", "question", q)
	return reply{Ask: html}, err
}
