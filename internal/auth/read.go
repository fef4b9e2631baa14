package auth

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"os"
)

// readPool returns nil if path is empty.
func readPool(path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no certificate in PEM", path)
	}
	return pool, nil
}

// readSecret returns "" if path is empty.
func readSecret(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	text, err := readText(path)
	return string(bytes.TrimSpace(text)), err
}

func readText(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	return bytes.TrimPrefix(text, []byte("\ufeff")), err
}
