//go:build linux

package rig

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// metadataLife bounds how long a newly published version stays unknown. Tarballs never change.
const metadataLife = 24 * time.Hour

var errNoSuchPackage = errors.New("not in the registry")

// mirror is a read-only cache of the npm registry that this machine is set up to use.
type mirror struct {
	cache    string
	upstream func() (string, error)
}

func newMirror(cache string) mirror {
	return mirror{cache, sync.OnceValues(func() (string, error) {
		out, err := exec.Command("npm", "config", "get", "registry").Output()
		return strings.TrimRight(string(out), "/\n") + "/", err
	})}
}

func (m mirror) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := strings.TrimPrefix(r.URL.EscapedPath(), "/")
	if r.Method != http.MethodGet || strings.HasPrefix(name, "-/") {
		http.Error(w, "this mirror only serves packages", http.StatusNotFound)
		return
	}
	path := filepath.Join(m.cache, fmt.Sprintf("%x", sha256.Sum256([]byte(name))))
	tarball := strings.HasSuffix(name, ".tgz")
	if info, err := os.Stat(path); err != nil || !tarball && time.Since(info.ModTime()) > metadataLife {
		if err := m.fetch(name, path, tarball); errors.Is(err, errNoSuchPackage) {
			http.NotFound(w, r)
			return
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
	}
	if !tarball {
		w.Header().Set("Content-Type", "application/json")
	}
	http.ServeFile(w, r, path)
}

func (m mirror) fetch(name, path string, tarball bool) error {
	upstream, err := m.upstream()
	if err != nil {
		return fmt.Errorf("asking npm for its registry: %w", err)
	}
	request, err := http.NewRequest(http.MethodGet, upstream+name, nil)
	if err != nil {
		return err
	}
	// The short form of the metadata is all that an install needs, and much quicker for npm to parse.
	request.Header.Set("Accept", "application/vnd.npm.install-v1+json, */*;q=0.5")
	response, err := (&http.Client{Timeout: 5 * time.Minute}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return errNoSuchPackage
	} else if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the registry answered %s for %s", response.Status, name)
	}
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if !tarball {
		body = bytes.ReplaceAll(body, []byte(upstream), []byte(NPMRegistry))
	}
	partial, err := os.CreateTemp(m.cache, "partial")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	_, err = partial.Write(body)
	if err := errors.Join(err, partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), path)
}
