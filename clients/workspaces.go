package clients

import (
	"net/url"
	"path/filepath"
	"strings"

	"mcp-sandbox/clients/document"
)

// workspaces returns the local folders that an editor of the VS Code family has opened.
func (f *finder) workspaces(editor string) []string {
	var dirs []string
	for _, dir := range f.appData() {
		for _, path := range f.existing(place{dir, editor + "/User/workspaceStorage/*/workspace.json"}) {
			record := f.consult(path, document.JSON)
			if folder, ok := localPath(record.Get("folder").Text()); ok {
				dirs = append(dirs, folder)
			}
			if workspace, ok := localPath(record.Get("workspace").Text()); ok {
				dirs = append(dirs, f.roots(workspace)...)
			}
		}
	}
	return dirs
}

// roots returns the folders of a multi-root workspace file.
func (f *finder) roots(workspace string) []string {
	var dirs []string
	for _, root := range f.consult(workspace, document.JSON).Get("folders").Children() {
		if dir, ok := localPath(root.Get("uri").Text()); ok {
			dirs = append(dirs, dir)
		} else if dir := root.Get("path").Text(); filepath.IsAbs(dir) {
			dirs = append(dirs, dir)
		} else if dir != "" {
			dirs = append(dirs, filepath.Join(filepath.Dir(workspace), dir))
		}
	}
	return dirs
}

// localPath reads a file URI. One with a host is passed over, since looking at an absent share can hang.
func localPath(uri string) (string, bool) {
	u, err := url.Parse(uri)
	if err != nil || u.Scheme != "file" || u.Host != "" || u.Path == "" {
		return "", false
	}
	if len(u.Path) > 2 && u.Path[2] == ':' {
		return strings.ReplaceAll(strings.ToUpper(u.Path[1:2])+u.Path[2:], "/", `\`), true
	}
	return filepath.FromSlash(u.Path), true
}
