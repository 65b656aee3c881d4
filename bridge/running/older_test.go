package running

import (
	"os"
	"testing"

	"mcp-sandbox/internal/state"
)

func TestBridgeOfAnEarlierReleaseIsKnownToIgnoreDeniedTools(t *testing.T) {
	dir := state.In(t.TempDir())
	registration, err := Register(dir, "notes", "cursor", "native")
	if err != nil {
		t.Fatal(err)
	}
	defer registration.Close()
	if old := IgnoringDeniedTools(dir, "notes"); old != nil {
		t.Fatal(old)
	}
	records, _ := readRecords(dir)
	if err := os.WriteFile(path(dir, records[0].key, recordExt), []byte(`{"format":1,"name":"notes","client":"cursor","state":"asleep"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if old := IgnoringDeniedTools(dir, "notes"); len(old) != 1 || IgnoringDeniedTools(dir, "other") != nil {
		t.Error(old)
	}
}
