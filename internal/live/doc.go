// Package live tests the whole path from the Go client to a real model. Its tests have the build
// tag live, and `make test-live` runs them.
package live
