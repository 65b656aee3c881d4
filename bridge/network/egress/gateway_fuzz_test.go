package egress

import (
	"bytes"
	"io"
	"net"
	"testing"

	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/network"
)

// recording is a guest's side of the stream: it is read to its end, and takes whatever is written.
type recording struct {
	io.Reader
	io.Writer
}

func (recording) Close() error { return nil }

// askedOnTheWire returns the bytes with which a real guest asks a question.
func askedOnTheWire(q wire.Question) []byte {
	var sent bytes.Buffer
	ours, theirs := net.Pipe()
	defer theirs.Close()
	session := wire.GuestEnd(recording{ours, &sent})
	stream, _ := session.OpenStream()
	_ = wire.Send(stream, q)
	return bytes.Clone(sent.Bytes())
}

// The rules admit nothing, so no input can make the gateway dial.
func FuzzGuestsFramesEndOnlyItsSession(f *testing.F) {
	f.Add(askedOnTheWire(wire.Question{Host: "a.example", Port: 443}))
	f.Add(askedOnTheWire(wire.Question{Host: "A.example."}))
	f.Fuzz(func(_ *testing.T, sent []byte) {
		session := wire.BridgeEnd(recording{bytes.NewReader(sent), io.Discard})
		gateway := Gateway{Rules: func() Rules { return Rules{Mode: network.None} }, Report: func(e Event) {
			if name, ok := network.Name(e.Host.Name); e.Refused == nil || !ok || name != e.Host.Name {
				panic("reported: " + e.Host.String()) // the test may have returned by now
			}
		}}
		gateway.Serve(session)
		if !session.IsClosed() {
			<-session.CloseChan()
		}
	})
}

func FuzzFirstBytesNamesNoOtherHost(f *testing.F) {
	f.Add([]byte("GET / HTTP/1.1\r\nHost: a.example\r\n\r\n"), true)
	f.Add([]byte("\x16\x03\x01\x00\x05\x01\x00\x00\x01\x03"), false)
	f.Fuzz(func(t *testing.T, sent []byte, plain bool) {
		host := network.Host{Name: "a.example", Port: map[bool]uint16{true: 80, false: 443}[plain]}
		if checkFirstBytes(bytes.NewReader(sent), host, true) == nil && len(sent) > 0 && sent[0] != tlsHandshake && !bytes.Contains(bytes.ToLower(sent), []byte(host.Name)) {
			t.Errorf("%q passed", sent)
		}
	})
}
