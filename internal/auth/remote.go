package auth

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"go.uber.org/zap"
	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"
)

const (
	// keysLife is how long a key that its issuer has withdrawn may still be trusted.
	keysLife = 5 * time.Minute
	// retryInterval is for an issuer that is down, and fetchInterval the least between any two fetches.
	retryInterval, fetchInterval = 15 * time.Second, time.Second

	fetchTimeout  = 10 * time.Second
	maxFetchBytes = 1 << 20
)

// A source says where an issuer's keys are, and how to ask for them.
type source struct{ url, jwksURL, caFile, tokenFile string }

// A remote holds the keys that an issuer last published. It stands in for oidc.RemoteKeySet, which
// never forgets a key by itself, and lets anyone with a bad token cause a fetch without limit.
type remote struct {
	source  source
	log     *zap.Logger
	changed func()

	// Only what runs in a flight uses these.
	flight            singleflight.Group
	tried, discovered time.Time
	endpoint          oauth2.Endpoint

	mu   sync.Mutex
	keys oidc.StaticKeySet
	next time.Time
}

func (r *remote) known() *oidc.StaticKeySet {
	r.mu.Lock()
	defer r.mu.Unlock()
	return new(r.keys)
}

// due reports whether it is time to refresh, which the caller must then do.
func (r *remote) due() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Now().Before(r.next) {
		return false
	}
	r.next = time.Now().Add(retryInterval)
	return true
}

// refresh fetches the keys, or joins a fetch that is under way. A failure leaves the known ones.
func (r *remote) refresh(ctx context.Context) (*oidc.StaticKeySet, error) {
	// The fetch is for all who wait, and so does not end with the first of them.
	done := r.flight.DoChan("keys", func() (any, error) { return nil, r.update(context.WithoutCancel(ctx)) })
	select {
	case result := <-done:
		return r.known(), result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (r *remote) update(ctx context.Context) error {
	time.Sleep(time.Until(r.tried.Add(fetchInterval)))
	keys, err := r.source.keys(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tried = time.Now()
	if err != nil {
		r.log.Warn("cannot fetch an issuer's keys", zap.Error(err))
		return err
	}
	if !reflect.DeepEqual(r.keys, keys) {
		defer r.changed()
	}
	r.keys, r.next = keys, r.tried.Add(keysLife)
	return nil
}

// loginEndpoint returns where browsers log in. Anyone can ask, so the answer is kept as the keys are.
func (r *remote) loginEndpoint(ctx context.Context) (oauth2.Endpoint, error) {
	found, err, _ := r.flight.Do("endpoint", func() (any, error) {
		if time.Since(r.discovered) < keysLife {
			return r.endpoint, nil
		}
		config, err := r.source.discover(context.WithoutCancel(ctx))
		if err == nil && !secure(config.AuthURL) {
			err = errors.New("its authorization_endpoint is not " + secureRule)
		}
		if err != nil {
			r.log.Warn("cannot discover where to log in", zap.Error(err))
			return oauth2.Endpoint{}, err
		}
		r.endpoint, r.discovered = oauth2.Endpoint{AuthURL: config.AuthURL, TokenURL: config.TokenURL}, time.Now()
		return r.endpoint, nil
	})
	return found.(oauth2.Endpoint), err
}

func (s source) discover(ctx context.Context) (config oidc.ProviderConfig, err error) {
	client, err := s.client()
	if err != nil {
		return config, err
	}
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, client), s.url)
	if err == nil {
		err = provider.Claims(&config)
	}
	return config, err
}

func (s source) keys(ctx context.Context) (keys oidc.StaticKeySet, err error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	if s.jwksURL == "" {
		config, err := s.discover(ctx)
		if err != nil {
			return keys, err
		}
		s.jwksURL = config.JWKSURL
	}
	client, err := s.client()
	if err != nil {
		return keys, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.jwksURL, nil)
	if err != nil {
		return keys, err
	}
	response, err := client.Do(request)
	if err != nil {
		return keys, err
	}
	defer response.Body.Close()
	var set struct{ Keys []json.RawMessage }
	if err := json.NewDecoder(response.Body).Decode(&set); err != nil || set.Keys == nil {
		return keys, fmt.Errorf("%s is not a JSON Web Key Set of at most 1 MiB", s.jwksURL)
	}
	for _, text := range set.Keys {
		// A key of some kind that is not known here must not spoil the others.
		if key := new(jose.JSONWebKey); key.UnmarshalJSON(text) == nil && key.IsPublic() && key.Use != "enc" {
			keys.PublicKeys = append(keys.PublicKeys, key.Key)
		}
	}
	return keys, nil
}

// client reads the source's files anew, since they rotate too.
func (s source) client() (*http.Client, error) {
	roots, err := readPool(s.caFile)
	if err != nil {
		return nil, err
	}
	token, err := readSecret(s.tokenFile)
	if err != nil {
		return nil, err
	}
	next := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}
	return &http.Client{Transport: &transport{next, token}, Timeout: fetchTimeout}, nil
}

// A transport holds every request to an issuer to the same rules, wherever its URL came from.
type transport struct {
	next  http.RoundTripper
	token string
}

// RoundTrip keeps the body of a failure out of its error, as that may repeat what was sent.
func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if !secure(request.URL.String()) {
		return nil, errors.New("it is not " + secureRule)
	}
	if t.token != "" {
		if redirected := request.Response; redirected != nil && redirected.Request.URL.Host != request.URL.Host {
			return nil, errors.New("the token in token_file does not follow a redirect to another host")
		}
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+t.token)
	}
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusBadRequest {
		_ = response.Body.Close()
		return nil, fmt.Errorf("%d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	response.Body = http.MaxBytesReader(nil, response.Body, maxFetchBytes)
	return response, nil
}
