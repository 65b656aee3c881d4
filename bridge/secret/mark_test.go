package secret

import (
	"slices"
	"testing"
)

func TestAMarkFindsASecretAgain(t *testing.T) {
	argv, env := []string{"server", "--as=ann/sesame-1/eu"}, map[string]string{"LOGIN": "sesame-2", "TOKEN": "sesame-3", "PIN": "1234"}
	marks := MarksOf([]string{"sesame-1", "sesame-2", "sesame-3", "1234", ""}, argv, env)
	if want := []Mark{{Variable: "LOGIN"}, {Argument: 1, Before: 9, After: 3}}; !slices.Equal(marks, want) {
		t.Fatalf("got %+v", marks)
	}
	argv[1] = "--as=ann/a-longer-one/eu"
	if got := Marked(marks, argv, env); !slices.Equal(got, []string{"sesame-2", "a-longer-one"}) {
		t.Errorf("got %q", got)
	}
	// The entry or the policy has been edited.
	if got := Marked([]Mark{{Argument: 2}, {Argument: -1}, {Variable: "GONE"}, {Variable: "LOGIN", Before: -1}, {Variable: "LOGIN", After: 99}}, argv, env); got != nil {
		t.Errorf("got %q", got)
	}
}
