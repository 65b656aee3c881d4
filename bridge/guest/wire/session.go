package wire

import (
	"encoding/binary"
	"io"
	"time"

	"github.com/hashicorp/yamux"
)

// BridgeEnd starts the bridge's end of a session on conn.
func BridgeEnd(conn io.ReadWriteCloser) *yamux.Session {
	session, _ := yamux.Client(&wholeFrames{ReadWriteCloser: conn}, config()) // it fails only on a bad config
	return session
}

// GuestEnd starts the guest's end of a session on conn.
func GuestEnd(conn io.ReadWriteCloser) *yamux.Session {
	session, _ := yamux.Server(&wholeFrames{ReadWriteCloser: conn}, config())
	return session
}

// config lets nothing time out, since either end may be stopped or asleep for long.
func config() *yamux.Config {
	c := yamux.DefaultConfig()
	c.AcceptBacklog = 64
	c.EnableKeepAlive = false
	c.ConnectionWriteTimeout = 100 * 365 * 24 * time.Hour
	c.StreamOpenTimeout, c.StreamCloseTimeout = 0, 0
	c.LogOutput = io.Discard
	return c
}

// wholeFrames passes a short frame on in one write. yamux writes a header and its body apart, and each write wakes every
// process on the way to the other end.
type wholeFrames struct {
	io.ReadWriteCloser
	frame []byte // a header that waits for its body
	long  bool   // a body comes next, and its header has gone ahead
}

func (w *wholeFrames) Write(p []byte) (int, error) {
	const headerSize, typeAt, lengthAt, typeData, longest = 12, 1, 8, 0, 16 << 10
	switch {
	case len(w.frame) > 0:
		whole := append(w.frame, p...)
		w.frame = whole[:0]
		n, err := w.ReadWriteCloser.Write(whole)
		return max(0, n-headerSize), err
	case w.long:
		w.long = false
	case len(p) == headerSize && p[typeAt] == typeData:
		length := binary.BigEndian.Uint32(p[lengthAt:])
		if w.long = length > longest; length > 0 && !w.long {
			w.frame = append(w.frame, p...)
			return len(p), nil
		}
	}
	return w.ReadWriteCloser.Write(p)
}
