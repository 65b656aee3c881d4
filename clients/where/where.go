// Package where reads the paths that clients write down, and tells which folder or repository holds one.
package where

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"mcp-sandbox/internal/peek"
)

// Within reports whether path is dir or is below it. It follows no link.
func Within(path, dir string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && dir != "" && filepath.IsLocal(rel)
}

// ExpandTilde replaces a leading "~/" with the home folder.
func ExpandTilde(home, path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(home, rest)
	}
	return path
}

// Checkout returns the top of the git checkout that dir is in, or "". It follows no link.
func Checkout(dir string) string {
	for ; filepath.Dir(dir) != dir; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
	}
	return ""
}

// Repository is Checkout, but follows links and gives the main checkout for a linked worktree.
func Repository(dir string) string {
	top := Checkout(peek.Resolved(dir))
	link, linked := strings.CutPrefix(peek.Head(filepath.Join(top, ".git"), 1<<16), "gitdir:")
	if link = filepath.FromSlash(strings.TrimSpace(link)); !filepath.IsAbs(link) {
		link = filepath.Join(top, link)
	}
	git := filepath.Dir(filepath.Dir(link))
	// Any folder can claim to be a worktree, so the repository must say so too.
	back := filepath.FromSlash(strings.TrimSpace(peek.Head(filepath.Join(link, "gitdir"), 1<<16)))
	if !filepath.IsAbs(back) {
		back = filepath.Join(link, back)
	}
	if top == "" || !linked || filepath.Base(git) != ".git" || peek.Resolved(back) != peek.Resolved(filepath.Join(top, ".git")) {
		return top
	}
	return peek.Resolved(filepath.Dir(git))
}

// LocalPath reads a file URI. One with a host is passed over, since looking at an absent share can hang.
func LocalPath(uri string) (string, bool) {
	u, err := url.Parse(uri)
	if err != nil || u.Scheme != "file" || u.Host != "" || u.Path == "" {
		return "", false
	}
	if len(u.Path) > 2 && u.Path[2] == ':' {
		return strings.ReplaceAll(strings.ToUpper(u.Path[1:2])+u.Path[2:], "/", `\`), true
	}
	return filepath.FromSlash(u.Path), true
}
