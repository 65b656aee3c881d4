// Package cache keeps what a server answered while it was fresh, so that its next client can be answered without
// starting it. It is a cache: whatever cannot be read or written is simply not known.
package cache

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"mcp-sandbox/internal/atomicfile"
	"mcp-sandbox/internal/state"
)

const (
	format = 1
	// These bound what a server, or a run of different clients and launches, can make us keep.
	largest = 4 << 20
	most    = 200
)

// Cache holds the answers of the server with one name.
type Cache struct {
	folder string
	named  bool

	mu     sync.Mutex
	launch string
}

type page struct {
	Format int             `json:"format"`
	Answer json.RawMessage `json:"answer"`
}

// Open returns a cache that knows nothing until For is called.
func Open(dir state.Dir, name string) *Cache {
	return &Cache{folder: dir.Path("cache", "answers", name), named: name != ""}
}

// OpenSeen is Open for a second cache, of answers that may be out of date, which the first one's Forget leaves alone.
func OpenSeen(dir state.Dir, name string) *Cache {
	return &Cache{folder: dir.Path("cache", "seen", name), named: name != ""}
}

// For turns to the answers of one launch, which must name all that the server's answers depend on. With "", the
// cache knows and keeps nothing.
func (c *Cache) For(launch string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.launch = launch
}

// prefix returns how the names of the launch's files begin, or "" if nothing is kept.
func (c *Cache) prefix() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.launch == "" {
		return ""
	}
	return digest(c.launch) + "-"
}

func digest(text string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(text))) }

func (c *Cache) path(question string) (path string, ok bool) {
	prefix := c.prefix()
	return filepath.Join(c.folder, prefix+digest(question)+".json"), prefix != ""
}

// Empty reports whether nothing is known of this launch.
func (c *Cache) Empty() bool {
	prefix := c.prefix()
	if prefix == "" {
		return true
	}
	files, _ := os.ReadDir(c.folder)
	return !slices.ContainsFunc(files, func(f os.DirEntry) bool { return strings.HasPrefix(f.Name(), prefix) })
}

// Get returns the JSON that was kept for a question, or nil.
func (c *Cache) Get(question string) []byte {
	if path, ok := c.path(question); ok {
		return read(path)
	}
	return nil
}

// read refuses an answer of several lines, which could not be sent as one message.
func read(path string) []byte {
	data, err := os.ReadFile(path)
	var p page
	if err != nil || json.Unmarshal(data, &p) != nil || p.Format != format || bytes.ContainsRune(p.Answer, '\n') {
		return nil
	}
	return p.Answer
}

// Keep stores the JSON that answers a question, byte for byte. With nil it forgets the question.
func (c *Cache) Keep(question string, answer []byte) {
	switch path, ok := c.path(question); {
	case !ok, bytes.Equal(read(path), answer):
	case answer == nil, len(answer) > largest:
		_ = os.Remove(path)
	case os.MkdirAll(c.folder, 0o700) == nil:
		c.trim()
		_ = atomicfile.Replace(path, fmt.Appendf(nil, `{"format":%d,"answer":%s}`, format, answer), atomicfile.Options{Volatile: true})
	}
}

// trim removes the oldest answers.
func (c *Cache) trim() {
	entries, _ := os.ReadDir(c.folder)
	if len(entries) < most {
		return
	}
	var files []os.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b os.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, f := range files[:len(files)/2] {
		_ = os.Remove(filepath.Join(c.folder, f.Name()))
	}
}

// Forget drops all answers of the server, so that its next client sees it start, or fail to.
func (c *Cache) Forget() {
	if c.named {
		_ = os.RemoveAll(c.folder)
	}
}
