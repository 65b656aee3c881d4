package state

import (
	"os"
	"strings"
	"testing"

	"mcp-sandbox/internal/atomicfile"
)

func TestBadSettingsNameTheFileAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"format = 1\nbakend = 'native'\n": "settings.toml:2: unknown key bakend",
		"format = 1\n\nbackend = \n":      "settings.toml:3: ",
		"format = 2\nfuture = true\n":     "settings.toml: format 2 is newer",
	} {
		dir := In(t.TempDir())
		if err := atomicfile.Write(dir.SettingsPath(), []byte(text)); err != nil {
			t.Fatal(err)
		}
		err := dir.UpdateSettings(t.Context(), func(s *Settings) error { s.Backend = "container"; return nil })
		if kept, _ := os.ReadFile(dir.SettingsPath()); err == nil || !strings.Contains(err.Error(), want) || string(kept) != text {
			t.Errorf("%q gave %v and left %q", text, err, kept)
		}
	}
}

func TestSettingsSavedByNotepadAreRead(t *testing.T) {
	dir := In(t.TempDir())
	if err := atomicfile.Write(dir.SettingsPath(), []byte("\ufeffformat = 1\r\nbackend = 'native'\r\n")); err != nil {
		t.Fatal(err)
	}
	if s, err := dir.Settings(); err != nil || s.Backend != "native" {
		t.Errorf("got %+v, %v", s, err)
	}
}
