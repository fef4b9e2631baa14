// Package webhook tells the operator's URL of each pending approval, in the Standard Webhooks scheme.
package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/kedid/kedid/internal/store"
)

// timeout bounds one delivery.
const timeout = 10 * time.Second

// Config says where notices go, and what they hold.
type Config struct {
	URL string
	// SecretFile is read for each delivery, so that it may change at any time.
	SecretFile string
	// ConsoleURL, if set, gives each notice a link.
	ConsoleURL string
	// Content adds the call's arguments, and the model's reason for it.
	Content bool
}

// A Sender delivers notices. It is safe for concurrent use.
type Sender struct {
	config Config
	client *http.Client
}

// New returns a Sender, if the URL and the secrets are fit for use.
func New(config Config) (*Sender, error) {
	// No error here quotes the URL, since its path or query may be a secret.
	if u, err := url.Parse(config.URL); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("the URL must be an http or https address")
	}
	if _, err := readSecrets(config.SecretFile); err != nil {
		return nil, err
	}
	return &Sender{config: config, client: &http.Client{
		Timeout:       timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Notify makes one try at telling of an approval. Only a status of 2xx is success.
func (s *Sender) Notify(ctx context.Context, a store.Approval) error {
	body, err := s.notice(a)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.config.URL, bytes.NewReader(body))
	if err != nil {
		return discreet(err)
	}
	request.Close = true // Notices are few, and an idle connection would outlive the daemon's stop.
	request.Header.Set("Content-Type", "application/json")
	if err := s.sign(request.Header, noticeID(a), body); err != nil {
		return err
	}
	response, err := s.client.Do(request)
	if err != nil {
		return discreet(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the receiver answered with status %d", response.StatusCode)
	}
	return nil
}

// sign signs with every secret, so that a receiver may know any one of them.
func (s *Sender) sign(header http.Header, id string, body []byte) error {
	secrets, err := readSecrets(s.config.SecretFile)
	if err != nil {
		return err
	}
	now, signatures := time.Now(), make([]string, len(secrets))
	for i, secret := range secrets {
		signer, err := standard.NewWebhookRaw(secret)
		if err == nil {
			signatures[i], err = signer.Sign(id, now, body)
		}
		if err != nil {
			return err
		}
	}
	header.Set(standard.HeaderWebhookID, id)
	header.Set(standard.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	header.Set(standard.HeaderWebhookSignature, strings.Join(signatures, " "))
	return nil
}

// discreet takes the URL out of an error.
func discreet(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}
