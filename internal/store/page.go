package store

import (
	"context"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
)

// A Page selects part of a list. Each list also returns the next page's token, which is empty after the last.
type Page struct {
	// Size is 50 if zero, and at most 1,000.
	Size  int
	Token string
}

func (p Page) size() int {
	if p.Size <= 0 {
		return 50
	}
	return min(p.Size, 1000)
}

// after returns the key of the last item of the page before, or nothing. list names the kind of list.
func (p Page) after(list string) (string, error) {
	if p.Token == "" {
		return "", nil
	}
	decoded, err := base64.RawURLEncoding.DecodeString(p.Token)
	key, ok := strings.CutPrefix(string(decoded), list+":")
	if err != nil || !ok {
		return "", errPageToken
	}
	return key, nil
}

var errPageToken = fmt.Errorf("%w page token", ErrInvalid)

func limit(n int) string { return " LIMIT " + strconv.Itoa(n) }

// list reads one page. fetch returns the first n items that follow a key; key returns an item's.
func list[T any](ctx context.Context, s *Store, name string, page Page, key func(T) string,
	fetch func(q *session, after string, n int) ([]T, error),
) ([]T, string, error) {
	after, err := page.after(name)
	if err != nil {
		return nil, "", err
	}
	size := page.size()
	items, err := read(ctx, s, func(q *session) ([]T, error) { return fetch(q, after, size+1) })
	if len(items) <= size {
		return items, "", err
	}
	return items[:size], pageToken(name, key(items[size-1])), nil
}

func pageToken(list, key string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(list + ":" + key))
}

// ofRun returns conditions on the run r. Those on labels are checked row by row, and never made a join.
func (p *params) ofRun(subject string, labels map[string]string) (conditions string) {
	if subject != "" {
		conditions = ` AND r.subject <> '' AND r.subject = ` + p.add(subject)
	}
	for key, value := range labels {
		conditions += ` AND (SELECT true FROM labels WHERE tenant = r.tenant AND run = r.id AND label = ` + p.add(digest(key, value)) + `)`
	}
	return conditions
}
