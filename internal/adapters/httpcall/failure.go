package httpcall

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

// Reason tells a status that is worth another try from one that is not.
func Reason(status int, header http.Header) fault.Reason {
	transient := status >= 500 ||
		status == http.StatusRequestTimeout || status == http.StatusConflict || status == http.StatusTooManyRequests
	if told, err := strconv.ParseBool(header.Get("X-Should-Retry")); err == nil {
		transient = told
	}
	if transient {
		return fault.ModelUnavailable
	}
	return fault.ModelFailed
}

// LongestWait is the most that a server can ask for.
const LongestWait = 24 * time.Hour

// RetryAfter returns the wait that a response asks for, or 0.
func RetryAfter(header http.Header) time.Duration {
	if ms, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil && ms >= 0 {
		return time.Duration(min(ms*float64(time.Millisecond), float64(LongestWait)))
	}
	if s, err := strconv.ParseFloat(header.Get("Retry-After"), 64); err == nil && s >= 0 {
		return time.Duration(min(s*float64(time.Second), float64(LongestWait)))
	}
	if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return min(max(time.Until(date), 0), LongestWait)
	}
	return 0
}

// Broken returns the failure for an error in sending a request or in reading its reply.
func Broken(err error) *model.Error {
	if e, ok := errors.AsType[*model.Error](err); ok {
		return e
	}
	if errors.Is(err, bufio.ErrTooLong) {
		return &model.Error{Reason: fault.ModelFailed, Message: "an event of the reply is too long to read"}
	}
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err // The URL may hold a credential.
	}
	reason := fault.ModelUnavailable
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || errors.Is(err, http.ErrSchemeMismatch) {
		reason = fault.ModelFailed
	}
	return &model.Error{Reason: reason, Message: "the connection failed: " + err.Error()}
}

// Secrets are kept out of messages, since servers echo what they were sent.
type Secrets []string

// Redact returns text without the secrets.
func (s Secrets) Redact(text string) string {
	for _, secret := range s {
		// Servers that need no key are often given "x" or "-", which would only garble the text.
		if len(secret) > 3 {
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	return text
}

// Quote returns a server's own words for use in a message: redacted, short and on one line.
func (s Secrets) Quote(text string) string {
	return fmt.Sprintf("%.500q", s.Redact(strings.TrimSpace(text)))
}
