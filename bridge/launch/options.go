package launch

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/pflag"
)

// option is one that a launcher was given, by its long name. A switch has the value "true" unless it says otherwise.
type option struct{ name, value string }

// readOptions reads a launcher's options up to its first other word. known lists them as "name" or "name,n",
// with "=" after those that take a value. An unknown one is an error, as it may swallow the next word.
func readOptions(tool, known string, args []string) (options []option, rest []string, err error) {
	set := pflag.NewFlagSet(tool, pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	set.SetInterspersed(false)
	for _, word := range strings.Fields(known) {
		word, valued := strings.CutSuffix(word, "=")
		name, short, _ := strings.Cut(word, ",")
		if set.StringP(name, short, "", ""); !valued {
			set.Lookup(name).NoOptDefVal = "true"
		}
	}
	err = set.ParseAll(args, func(flag *pflag.Flag, value string) error {
		options = append(options, option{flag.Name, value})
		return nil
	})
	// pflag's own messages quote the whole word, which may hold a secret.
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		name, _, _ := strings.Cut(unknown.GetSpecifiedName(), " ")
		return nil, nil, fmt.Errorf("%s's option %s is not supported", tool, dashed(name))
	}
	if missing, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		return nil, nil, fmt.Errorf("%s's option %s has no value", tool, dashed(missing.GetSpecifiedName()))
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s's options cannot be read", tool)
	}
	return options, set.Args(), nil
}

func dashed(name string) string {
	if len(name) == 1 {
		return "-" + name
	}
	return "--" + name
}

// among reports whether the option is in a list that is written as readOptions takes it.
func (o option) among(list string) bool {
	for _, word := range strings.Fields(list) {
		if name, _, _ := strings.Cut(strings.TrimSuffix(word, "="), ","); name == o.name {
			return true
		}
	}
	return false
}

// String spells the option as one word.
func (o option) String() string {
	if o.value == "true" {
		return "--" + o.name
	}
	return "--" + o.name + "=" + o.value
}
