package wire

import (
	"bytes"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
)

type notedWrites struct {
	net.Conn
	mu    sync.Mutex
	sizes []int
}

func (n *notedWrites) Write(p []byte) (int, error) {
	n.mu.Lock()
	n.sizes = append(n.sizes, len(p))
	n.mu.Unlock()
	return n.Conn.Write(p)
}

func TestAShortFrameIsOneWriteAndAllArriveWhole(t *testing.T) {
	ours, theirs := net.Pipe()
	noted := &notedWrites{Conn: ours}
	bridge, guest := BridgeEnd(noted), GuestEnd(theirs)
	defer bridge.Close()
	defer guest.Close()
	likeAHeader := []byte{0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 5}
	bodies := [][]byte{[]byte("a"), likeAHeader, make([]byte, 16<<10), make([]byte, 16<<10+1), likeAHeader}
	out, err := bridge.OpenStream()
	if err != nil {
		t.Fatal(err)
	}
	for _, body := range bodies {
		if _, err := out.Write(body); err != nil {
			t.Fatal(err)
		}
	}
	_ = out.Close()
	in, err := guest.AcceptStream()
	if err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(in); err != nil || !bytes.Equal(got, bytes.Join(bodies, nil)) {
		t.Errorf("%d bytes arrived: %v", len(got), err)
	}
	noted.mu.Lock()
	defer noted.mu.Unlock()
	// The first and the last open and close the stream.
	if want := []int{12, 13, 24, 12 + 16<<10, 12, 16<<10 + 1, 24, 12}; !slices.Equal(noted.sizes, want) {
		t.Errorf("the writes were %v, not %v", noted.sizes, want)
	}
}
