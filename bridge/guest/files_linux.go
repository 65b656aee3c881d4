package guest

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"

	"mcp-sandbox/bridge/guest/wire"
)

func writeFiles(spec wire.Spec) error {
	files := map[string][]byte{}
	for name, data := range spec.Files {
		files[filepath.Join(wire.RunDir, name)] = data
	}
	if len(spec.CA) > 0 {
		files[wire.CAFile], files[wire.CABundle] = spec.CA, spec.CA
		for _, bundle := range []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"} {
			if roots, err := os.ReadFile(bundle); err == nil && !bytes.Equal(roots, spec.CA) {
				files[wire.CABundle] = slices.Concat(roots, []byte("\n"), spec.CA)
				break
			}
		}
	}
	for path, data := range files {
		if err := os.WriteFile(path, data, 0o444); err != nil {
			return err
		}
		if err := os.Chmod(path, 0o444); err != nil { // whatever the umask
			return err
		}
	}
	return nil
}
