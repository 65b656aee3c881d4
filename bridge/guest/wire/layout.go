package wire

// Layout is what a guest that starts in fresh namespaces must build its root from. It arrives before yamux starts.
type Layout struct {
	Mounts    []Mount
	Links     map[string]string // symlinks: path to target
	TmpSize   int64
	Cgroups   []string // files of the host, through which the server joins its cgroups
	CheckOnly bool     // build the root, and exit
}

// Mount shows Source, a path of the host with no link in it, at Path. In a Layout, an empty Source
// hides the folder at Path.
type Mount struct {
	Source, Path string
	ReadOnly     bool
	Device       bool // it can be opened as one; no share is
}
