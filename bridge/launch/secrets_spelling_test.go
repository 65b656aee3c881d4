package launch

import (
	"slices"
	"testing"
)

func TestSecretsAreFoundInQueriesAndBehindASlash(t *testing.T) {
	const key = "/K7MDENGbPxRfiCYEXAMPLE/EYwJalrXUtnFEMI1"
	got := Secrets([]string{"server", "https://example.com/mcp?profile=default&api_key=in-an-argument"}, map[string]string{
		"HOOK":                  "https://example.com/?token=in-a-variable&format=markdown",
		"AWS_SECRET_ACCESS_KEY": key,
		"KEY_FILE":              "/Users/someone/Documents/keys/production1",
		"CREDENTIALS":           "/home/someone/credentials.json",
	})
	if want := []string{key, "in-a-variable", "in-an-argument"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
