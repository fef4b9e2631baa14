package webhook

import (
	"encoding/base64"
	"fmt"
	"os"
	"strings"
)

// minSecretBytes is the least that the scheme permits.
const minSecretBytes = 24

// readSecrets reads a file with a secret on each line.
func readSecrets(path string) (secrets [][]byte, _ error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for i, line := range strings.Split(strings.TrimPrefix(string(data), "\ufeff"), "\n") {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		secret, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(line, "whsec_"))
		if err != nil || len(secret) < minSecretBytes {
			return nil, fmt.Errorf(`%s:%d: a secret is at least %d bytes in base64, as from "openssl rand -base64 32"`, path, i+1, minSecretBytes)
		}
		secrets = append(secrets, secret)
	}
	if secrets == nil {
		return nil, fmt.Errorf("%s holds no secret", path)
	}
	return secrets, nil
}
