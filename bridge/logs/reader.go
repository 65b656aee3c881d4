package logs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/state"
)

// Reader follows a server's log across rotations. It keeps no file open, which on Windows would prevent them.
type Reader struct {
	path   string
	head   []byte // how the file that was read last begins, which tells it from its successor
	offset int64
}

// Open returns a reader at the oldest line that is kept.
func Open(dir state.Dir, name string) (*Reader, error) {
	path := Path(dir, name)
	if launch.CheckName(name) != nil || !peek.Exists(path) && !peek.Exists(path+olderExt) {
		return nil, hint.With(fmt.Errorf("there is no log for %q", name), "the names are those of the files in %s", dir.Path("logs"))
	}
	return &Reader{path: path}, nil
}

// Next returns the whole lines that were added since the last call.
func (r *Reader) Next() ([]byte, error) {
	var older []byte
	lines, same, err := r.read(r.path)
	if err == nil && !same {
		if older, same, err = r.read(r.path + olderExt); err == nil && !same {
			older, err = r.begin(r.path + olderExt)
		}
		if err == nil && peek.Exists(r.path) {
			lines, err = r.begin(r.path)
		}
	}
	return append(older, lines...), err
}

func (r *Reader) begin(path string) ([]byte, error) {
	r.head, r.offset = []byte{}, 0
	lines, _, err := r.read(path)
	if r.offset == 0 {
		r.head = nil
	}
	return bytes.TrimPrefix(lines, []byte(header)), err
}

// read goes on in path, if that is the same file as before.
func (r *Reader) read(path string) (lines []byte, same bool, err error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	defer f.Close()
	head := make([]byte, len(r.head))
	if n, _ := f.ReadAt(head, 0); r.head == nil || !bytes.Equal(head[:n], r.head) {
		return nil, false, nil
	}
	lines, err = io.ReadAll(io.NewSectionReader(f, r.offset, 4*rotateAt))
	lines = lines[:bytes.LastIndexByte(lines, '\n')+1]
	if r.offset == 0 {
		r.head = bytes.Clone(lines[:min(len(lines), 256)])
	}
	r.offset += int64(len(lines))
	return lines, true, err
}
