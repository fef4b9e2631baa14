package runs

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/kedid/kedid/internal/engine/define"
	"github.com/kedid/kedid/internal/store"
)

// A Source is a program that may have been compiled before.
type Source struct {
	Digest Digest
	// Size is that of the digested bytes.
	Size int
	// Bytes are those bytes, which a durable run stores and Config.Define reads.
	Bytes []byte
	// Define returns the program. It is called only if that has to be compiled.
	Define func() *define.Program
}

// A Digest is the same for two programs only if they are.
type Digest [sha256.Size]byte

// Stored returns s as the store keeps it.
func (s Source) Stored() store.Source {
	return store.Source{Digest: hex.EncodeToString(s.Digest[:]), Bytes: s.Bytes}
}
