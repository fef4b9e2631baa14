package store

// A Page selects part of a list. Each list also returns the next page's token, which is empty after the last.
type Page struct {
	// Size is 50 if zero, and at most 1,000.
	Size  int
	Token string
}
