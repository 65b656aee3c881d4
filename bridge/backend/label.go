package backend

// This file is how people are told that a backend is experimental. A line that names a backend takes its Label, and one
// that only calls a server sandboxed adds its Caveat.

// Label names a backend for people.
func Label(name string) string {
	if TraitsOf(name).Experimental {
		return name + " (experimental)"
	}
	return name
}

// Caveat is the Label of an experimental backend, and empty for any other.
type Caveat string

// CaveatOf returns what must be said wherever a server on that backend is called sandboxed.
func CaveatOf(name string) Caveat {
	if TraitsOf(name).Experimental {
		return Caveat(Label(name))
	}
	return ""
}

// After returns text with the caveat, as in "sandboxed on seatbelt (experimental)".
func (c Caveat) After(text string) string {
	if c == "" {
		return text
	}
	return text + " on " + string(c)
}
