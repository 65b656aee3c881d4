package reserved

import (
	"os"
	"testing"

	"mcp-sandbox/internal/state"
)

func TestAPortIsReservedOnlyWhileItsRecordIsHeld(t *testing.T) {
	dir := state.In(t.TempDir())
	l, err := Listen(dir)
	if err != nil {
		t.Fatal(err)
	}
	if !Has(dir, l.Port) || Has(dir, l.Port-1) {
		t.Errorf("port %d is reserved: %v, and the one below: %v", l.Port, Has(dir, l.Port), Has(dir, l.Port-1))
	}
	if _, err := listen(dir, l.Port); err == nil || !Has(dir, l.Port) {
		t.Errorf("a second try of the port gave %v, and left it reserved: %v", err, Has(dir, l.Port))
	}
	_ = l.Close()
	l.Release()
	if Has(dir, l.Port) {
		t.Error("it is reserved after its release")
	}
	if err := os.WriteFile(path(dir, l.Port), nil, 0o600); err != nil || Has(dir, l.Port) {
		t.Errorf("the record of a process that was killed counts (%v)", err)
	}
}
