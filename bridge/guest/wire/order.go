package wire

// Order opens each stream that the bridge makes after its first four. It has one member set, and the guest
// replies with an Answer.
type Order struct {
	// Ports replaces those of the Spec.
	Ports *Ports
	// Dial connects to that port of the server. After a yes, the stream carries the connection's bytes.
	Dial uint16
	// Pages makes this the stream on which the guest sends each Page, and waits for its Answer.
	Pages bool
	// Serves is answered with a yes if the server listens on that port.
	Serves uint16
}

// Ports says where the guest listens for the server's connections.
type Ports struct {
	Outward []uint16
	Served  []uint16 // left to the server, even if they are also outward
}

// Page asks for a URL to be opened in the user's browser.
type Page struct{ URL string }

// LongestURL bounds a Page's URL, and LongestPage its message, in which JSON may write each byte as six.
const (
	LongestURL  = 128 << 10 // the most that Linux takes as an argument; a page may have a whole document in its URL
	LongestPage = 6*LongestURL + 64
)

// The programs in OpenerDir stand in for a browser: each sends its argument to the bridge as a Page.
const (
	OpenerDir = RunDir + "/bin"
	Opener    = OpenerDir + "/xdg-open"
)
