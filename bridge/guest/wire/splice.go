package wire

import (
	"io"
	"net"
	"time"

	"github.com/hashicorp/yamux"
)

// Stream is a yamux stream, or stands in for one. Its Close ends only what is written.
type Stream interface {
	io.ReadWriteCloser
	SetReadDeadline(time.Time) error
	Session() *yamux.Session
}

// Splice carries bytes between a stream and a connection until both directions have ended, then closes both.
// from is what is read of the stream.
func Splice(stream Stream, from io.Reader, conn net.Conn) {
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		_, _ = copyLarge(stream, conn)
		_ = stream.Close() // only our direction
	}()
	_, err := copyLarge(conn, from)
	half, ok := conn.(interface{ CloseWrite() error })
	if err != nil || !ok || half.CloseWrite() != nil {
		_ = conn.Close()
		// yamux cannot reset a stream, so its sender is let run into the void until it sees our close.
		_ = stream.SetReadDeadline(time.Now().Add(time.Minute))
		_, _ = io.Copy(io.Discard, stream)
	}
	select {
	case <-sent:
	case <-stream.Session().CloseChan():
	}
	_ = conn.Close()
}

func copyLarge(w io.Writer, r io.Reader) (int64, error) {
	return io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{r}, make([]byte, 64<<10))
}
