//go:build !darwin && !windows

package swap

import (
	"crypto/x509"
	"os"
)

// systemRoots reads the distribution's bundle. x509.SystemCertPool would obey SSL_CERT_FILE and SSL_CERT_DIR, which
// an entry can set.
func systemRoots() *x509.CertPool {
	roots := x509.NewCertPool()
	for _, bundle := range []string{
		"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/cert.pem",
	} {
		if data, err := os.ReadFile(bundle); err == nil && roots.AppendCertsFromPEM(data) {
			break
		}
	}
	return roots
}
