package webhook

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kedid/kedid/internal/auth/authtest"
	"github.com/kedid/kedid/internal/store"
)

const secret = "bmV3bmV3bmV3bmV3bmV3bmV3bmV3bmV3bmV3"

func newSender(t *testing.T, url, secrets string) (*Sender, error) {
	path := filepath.Join(t.TempDir(), "secret")
	authtest.Write(t, path, secrets)
	return New(Config{URL: url, SecretFile: path})
}

func TestMistakesAreNamedAndNotQuoted(t *testing.T) {
	for _, c := range []struct{ url, secrets, want string }{
		{"hooks.example/hush", secret, "http or https"},
		{"http://[hush", secret, "http or https"},
		{"https://hooks.example/hush", "\n", "holds no secret"},
		{"https://hooks.example/hush", secret + "\nhush\n", "secret:2: a secret is at least 24 bytes"},
	} {
		if _, err := newSender(t, c.url, c.secrets); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestNeitherARedirectNorSilenceIsADelivery(t *testing.T) {
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		case "/silent":
			panic(http.ErrAbortHandler)
		}
	}))
	defer receiver.Close()
	for path, want := range map[string]string{"/moved": "status 307", "/silent": "EOF"} {
		s, err := newSender(t, receiver.URL+path+"?token=hush", secret)
		if err != nil {
			t.Fatal(err)
		}
		if err := s.Notify(t.Context(), store.Approval{}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v, want %s", path, err, want)
		}
	}
}
