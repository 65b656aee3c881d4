// Package hint attaches the user's next step to an error.
package hint

import (
	"errors"
	"fmt"
)

type hinted struct {
	error
	next     string
	harmless bool
}

func (h hinted) Unwrap() error { return h.error }

// With returns err with a next step, or nil if err is nil.
func With(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return hinted{err, fmt.Sprintf(format, args...), false}
}

// Harmless is With for a next step that a model may read too. A model with a shell does what it is told, so the step must
// give a server no access and lift nothing that the user has set against it.
func Harmless(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return hinted{err, fmt.Sprintf(format, args...), true}
}

// IsHarmless reports whether the step that Of returns came from Harmless.
func IsHarmless(err error) bool {
	h, _ := errors.AsType[hinted](err)
	return h.harmless
}

// Default is With for an error that has no next step yet. One that has keeps it.
func Default(err error, format string, args ...any) error {
	if Of(err) != "" {
		return err
	}
	return With(err, format, args...)
}

// Of returns the outermost next step attached to err, or "".
func Of(err error) string {
	if h, ok := errors.AsType[hinted](err); ok {
		return h.next
	}
	return ""
}

// Text returns the cause and the next step on one line, for tables, JSON and notifications.
func Text(err error) string {
	if next := Of(err); next != "" {
		return fmt.Sprintf("%v (hint: %s)", err, next)
	}
	return err.Error()
}
