package store

import (
	"context"
	"database/sql"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"go.uber.org/zap"
)

const (
	// maxNotification is under PostgreSQL's 8,000 bytes, once in base64 and after a replica's ID.
	maxNotification = 5900
	// maxBacklog bounds the notifications that wait to be sent.
	maxBacklog = 256
	// relayPause is the wait before another try, when the database is away.
	relayPause = 200 * time.Millisecond
)

// A relay carries hints and messages between replicas, by NOTIFY. It sends after the commits and not
// in them, where a lock that all of PostgreSQL shares would make them queue. What a replica had yet
// to send when it died is made up for by the hint to everyone that follows a takeover.
type relay struct {
	ready chan struct{}

	mu      sync.Mutex
	backlog [][]byte // each a packed list of topics and their messages
}

func (r *relay) add(topic Topic, message []byte) {
	item := pack([]byte(topic), message)
	if len(message) > MaxMessage || len(item) > maxNotification {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch last := len(r.backlog) - 1; {
	case last >= 0 && len(r.backlog[last])+len(item) <= maxNotification:
		r.backlog[last] = append(r.backlog[last], item...)
	case len(r.backlog) < maxBacklog:
		r.backlog = append(r.backlog, item)
	default:
		r.backlog = [][]byte{pack(string(everyTopic), "")}
	}
	signal(r.ready)
}

func (r *relay) take() (backlog [][]byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	backlog, r.backlog = r.backlog, nil
	return backlog
}

func (s *Store) startRelay(ctx context.Context, config pgx.ConnConfig) error {
	conn, err := listen(ctx, &config)
	if err != nil {
		return err
	}
	s.hub.relay = &relay{ready: make(chan struct{}, 1)}
	db := s.pool(stdlib.GetConnector(config), 1)
	s.relaying.start(func(ctx context.Context) { s.send(ctx, db) })
	s.relaying.start(func(ctx context.Context) {
		for {
			err := s.receive(ctx, conn)
			conn.Close(ctx)
			if ctx.Err() == nil {
				s.config.Log.Warn("lost the database's notifications", zap.Error(err))
			}
			for err != nil {
				if !sleep(ctx, relayPause) {
					return
				}
				conn, err = listen(ctx, &config)
			}
			s.hub.deliver(hint{topic: everyTopic})
		}
	})
	return nil
}

// send empties the backlog, for the last time when ctx ends.
func (s *Store) send(ctx context.Context, db *sql.DB) {
	for ctx.Err() == nil {
		select {
		case <-s.hub.relay.ready:
		case <-ctx.Done():
		}
		bounded, cancel := s.dialect.bound(context.WithoutCancel(ctx))
		q := session{ctx: bounded, db: db}
		for _, items := range s.hub.relay.take() {
			q.exec(`SELECT pg_notify('kedid', $1)`, s.replica+" "+base64.StdEncoding.EncodeToString(items))
		}
		cancel()
		if q.err != nil {
			s.hub.relay.add(everyTopic, nil)
			sleep(ctx, relayPause)
		}
	}
}

func listen(ctx context.Context, config *pgx.ConnConfig) (*pgx.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, postgresTimeout)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Exec(ctx, `LISTEN kedid`); err != nil {
		conn.Close(ctx)
		return nil, err
	}
	return conn, nil
}

// receive delivers what other replicas send, until the connection fails or ctx ends.
func (s *Store) receive(ctx context.Context, conn *pgx.Conn) error {
	for {
		// A connection that only listens would never learn that its server has vanished.
		period, cancel := context.WithTimeout(ctx, postgresTimeout)
		notification, err := conn.WaitForNotification(period)
		for ; err == nil; notification, err = conn.WaitForNotification(period) {
			s.deliverRelayed(notification.Payload)
		}
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		ping, cancel := context.WithTimeout(ctx, postgresTimeout)
		err = conn.Ping(ping)
		cancel()
		if err != nil {
			return err
		}
	}
}

func (s *Store) deliverRelayed(payload string) {
	sender, encoded, _ := strings.Cut(payload, " ")
	if sender == s.replica {
		return
	}
	packed, decodeErr := base64.StdEncoding.DecodeString(encoded)
	items, err := unpack(packed, 2)
	if err := errors.Join(decodeErr, err); err != nil {
		s.config.Log.Warn("ignored a notification", zap.Error(err))
		return
	}
	for item := range slices.Chunk(items, 2) {
		s.hub.deliver(hint{topic: Topic(item[0]), message: item[1]})
	}
}
