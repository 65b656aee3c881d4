//go:build linux

package e2bstand

import (
	"cmp"
	"io"
	"net/http"
	"os"
	"path"
)

func requestedPath(r *http.Request) string {
	name := r.URL.Query().Get("path")
	if !path.IsAbs(name) {
		name = "/home/user/" + name
	}
	return path.Clean(name)
}

// upload carries no mode.
func upload(w http.ResponseWriter, r *http.Request, vm *vm) {
	var body io.Reader = r.Body
	if form, err := r.MultipartReader(); err == nil {
		if body, err = form.NextPart(); err != nil {
			refuse(w, http.StatusBadRequest, err.Error())
			return
		}
	}
	name := requestedPath(r)
	content, _ := io.ReadAll(body)
	root, err := os.OpenRoot(vm.root)
	if err == nil {
		defer root.Close()
		err = cmp.Or(root.MkdirAll("."+path.Dir(name), 0o755), root.WriteFile("."+name, content, 0o644))
	}
	if err != nil {
		refuse(w, http.StatusInternalServerError, err.Error())
		return
	}
	reply(w, http.StatusOK, []map[string]string{{"path": name, "name": path.Base(name), "type": "file"}})
}

func download(w http.ResponseWriter, r *http.Request, vm *vm) {
	f, err := os.OpenInRoot(vm.root, "."+requestedPath(r))
	if err != nil {
		refuse(w, http.StatusNotFound, "path does not exist")
		return
	}
	defer f.Close()
	_, _ = io.Copy(w, f)
}
