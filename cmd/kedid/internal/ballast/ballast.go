// Package ballast makes memory that the garbage collector counts as live, but that is not resident.
package ballast

// New returns so many MiB, which the caller keeps alive and never touches. They are in pieces, because Go
// zeroes the whole of an allocation, and so makes it resident, if one of its pages has been used before.
func New(mebibytes int) [][]byte {
	pieces := make([][]byte, mebibytes)
	for i := range pieces {
		pieces[i] = make([]byte, 1<<20)
	}
	return pieces
}
