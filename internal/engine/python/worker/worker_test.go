package worker

import "testing"

func TestSmoke(t *testing.T) {
	inBothModes(t, func(t *testing.T, cfg Config) {
		w := start(t, newPool(t, cfg), Spec{Files: map[string][]byte{"a/b.txt": []byte("hi")}})
		wantValue(t, w, "open('"+w.Root()+"/a/b.txt').read()", "hi")
	})
}
