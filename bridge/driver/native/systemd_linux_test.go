package native

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"
)

// standIn listens as systemd does, and has serve deal with one connection.
func standIn(t *testing.T, serve func(net.Conn)) systemd {
	t.Helper()
	s := systemd{t.TempDir() + "/s", time.Minute, time.Minute}
	listener, err := net.Listen("unix", s.socket)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			serve(conn)
			_, _ = io.Copy(io.Discard, conn)
		}
	}()
	return s
}

// takeCall lets a client in, and returns its first call.
func takeCall(conn net.Conn) *dbus.Message {
	in := bufio.NewReader(conn)
	for _, answer := range []string{"REJECTED EXTERNAL\r\n", "OK 0123456789abcdef0123456789abcdef\r\n", ""} {
		_, _ = in.ReadString('\n')
		_, _ = io.WriteString(conn, answer)
	}
	call, err := dbus.DecodeMessage(in)
	if err != nil {
		return &dbus.Message{}
	}
	return call
}

func send(conn net.Conn, kind dbus.Type, fields map[dbus.HeaderField]any, body ...any) {
	message := dbus.Message{Type: kind, Body: body, Headers: map[dbus.HeaderField]dbus.Variant{dbus.FieldSignature: dbus.MakeVariant(dbus.SignatureOf(body...))}}
	for field, value := range fields {
		message.Headers[field] = dbus.MakeVariant(value)
	}
	_ = message.EncodeTo(conn, binary.LittleEndian)
}

func endJob(conn net.Conn, unit, result string) {
	send(conn, dbus.TypeSignal, map[dbus.HeaderField]any{
		dbus.FieldPath: dbus.ObjectPath("/org/freedesktop/systemd1"), dbus.FieldInterface: "org.freedesktop.systemd1.Manager", dbus.FieldMember: "JobRemoved",
	}, uint32(1), dbus.ObjectPath("/job/1"), unit, result)
}

func TestAScopeCountsOnlyOnceItsOwnJobIsDone(t *testing.T) {
	for result, other := range map[string]string{"done": "failed", "failed": "done"} {
		asked := make(chan string, 1)
		err := standIn(t, func(conn net.Conn) {
			call := takeCall(conn)
			asked <- fmt.Sprint(call.Body)
			send(conn, dbus.TypeMethodReply, map[dbus.HeaderField]any{dbus.FieldReplySerial: call.Serial()}, dbus.ObjectPath("/job/1"))
			endJob(conn, "other.scope", other)
			endJob(conn, "a.scope", result)
		}).startScope("a.scope", "a", 4242)
		if (err == nil) != (result == "done") {
			t.Errorf("a job that is %s gives %v", result, err)
		}
		if body := <-asked; !strings.Contains(body, "[PIDs @au [4242]] [Delegate true]") {
			t.Errorf("systemd was asked for %s", body)
		}
	}
}

func TestASystemdThatIsAbsentHangsOrRefusesGivesNoScope(t *testing.T) {
	if err := (systemd{socket: t.TempDir() + "/none"}).startScope("a.scope", "a", 1); !errors.Is(err, errNoSystemd) {
		t.Errorf("with no socket: %v", err)
	}
	stopped, stuck := standIn(t, func(net.Conn) {}), standIn(t, func(conn net.Conn) { takeCall(conn) })
	stopped.answers, stuck.works = time.Millisecond, time.Millisecond
	refusing := standIn(t, func(conn net.Conn) {
		send(conn, dbus.TypeError, map[dbus.HeaderField]any{dbus.FieldReplySerial: takeCall(conn).Serial(), dbus.FieldErrorName: "org.example.No"}, "not today")
	})
	for s, want := range map[systemd]string{stopped: "does not answer", stuck: "does not answer", refusing: "refuses a scope: not today"} {
		if err := s.startScope("a.scope", "a", 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
