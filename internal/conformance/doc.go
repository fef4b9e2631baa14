// Package conformance holds black-box cases for the kedi command. Each runs one program against a
// scripted model, and checks the outcome and what the model was sent.
//
// The cases in testdata are model-written from the documentation of upstream Kedi, and have not
// been run on upstream itself. The type testCase gives their form. To run a few, in one mode:
//
//	go test ./internal/conformance -run '/default/language/loop'
package conformance
