//go:build darwin || windows

package swap

import "crypto/x509"

// systemRoots leaves verifying to the system, which no variable redirects.
func systemRoots() *x509.CertPool {
	if roots, err := x509.SystemCertPool(); err == nil {
		return roots
	}
	return x509.NewCertPool()
}
