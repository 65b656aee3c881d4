package atomicfile

import (
	"os"
	"path/filepath"
	"testing"
)

// Windows refuses to replace a file that is open, and bridges read policies and pins all the time.
func TestAReaderOnlyDelaysAReplacement(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := Write(path, []byte("old")); err != nil {
		t.Fatal(err)
	}
	reader, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	tries := 0
	err = Replace(path, []byte("new"), Options{Commit: func() error {
		if tries++; tries == 2 {
			return reader.Close()
		}
		return nil
	}})
	if got, _ := os.ReadFile(path); err != nil || string(got) != "new" {
		t.Errorf("after %d tries it holds %q: %v", tries, got, err)
	}
}
