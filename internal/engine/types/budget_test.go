package types

// Several tests use up the whole budget, which at its real size takes long under the race detector.
func init() { maxSteps /= 20 }
