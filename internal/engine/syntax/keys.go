package syntax

// Keys returns the keys that the body of a directive may have. The caller must not change them.
func Keys(directive string) []string { return shapes[directive].keys }
