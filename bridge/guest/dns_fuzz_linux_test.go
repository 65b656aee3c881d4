package guest

import (
	"net/netip"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

func FuzzOnlyAGrantedNameGetsAnAddress(f *testing.F) {
	seed, _ := (&dnsmessage.Message{Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName("A.example."), Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}}}).Pack()
	f.Add(seed)
	f.Fuzz(func(t *testing.T, query []byte) {
		granted := false
		packed := answerDNS(query, func(name string) (netip.Addr, bool) {
			granted = name == "a.example"
			return netip.AddrFrom4([4]byte{127, 77, 0, 1}), granted
		})
		var reply dnsmessage.Message
		if packed != nil && (reply.Unpack(packed) != nil || len(reply.Answers) > 0 && !granted) {
			t.Fatalf("%q was answered with %q", query, packed)
		}
	})
}
