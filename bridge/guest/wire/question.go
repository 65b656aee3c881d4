package wire

import (
	"cmp"
	"os"
	"strconv"
	"strings"
)

// Question asks to connect to Host and Port, or with no port, whether Host may be looked up. After a yes to a
// connection, the stream carries its bytes, unless that is Taken.
type Question struct {
	Host string
	Port uint16
	// Socket is the guest's descriptor of the server's connection.
	Socket int `json:",omitempty"`
	// Type asks for Host's records of that type.
	Type RecordType `json:",omitempty"`
	// Closed asks for nothing. The server has tried these ports of Host, where the guest does not listen.
	Closed []uint16 `json:",omitempty"`
}

// MostClosed is how many ports fit in a Question.
const MostClosed = 2000

// Answer answers a Question or an Order.
type Answer struct {
	OK      bool
	Ports   []uint16 // for a lookup: where the host, or those of its records, may be reached
	Records []Record `json:",omitempty"`
	Failed  bool     `json:",omitempty"` // this machine's resolver did not say which records there are
	Taken   bool     `json:",omitempty"` // the bridge has its own copy of the Socket, and the guest is done with it
}

// RecordType is a type of DNS record that the bridge looks up. Addresses are not: the guest has its own.
type RecordType string

// The types of record.
const (
	SRV RecordType = "SRV"
	TXT RecordType = "TXT"
	MX  RecordType = "MX"
	NS  RecordType = "NS"
)

// Record is a DNS record, with the members that its type has.
type Record struct {
	Target                 string // ends in a dot
	Priority, Weight, Port uint16
	Text                   []byte
}

// Listening returns the TCP ports that have a listener in the caller's network namespace, on Linux.
func Listening() (map[uint16]bool, error) {
	four, err := os.ReadFile("/proc/net/tcp")
	six, _ := os.ReadFile("/proc/net/tcp6") // a kernel may lack IPv6
	ports := map[uint16]bool{}
	for line := range strings.Lines(string(four) + string(six)) {
		const listens = "0A"
		if fields := strings.Fields(line); len(fields) > 3 && fields[3] == listens {
			_, digits, _ := strings.Cut(fields[1], ":")
			port, bad := strconv.ParseUint(digits, 16, 16)
			ports[uint16(port)], err = true, cmp.Or(err, bad)
		}
	}
	return ports, err
}
