package daemon

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/kedid/kedid/internal/console"
)

const usualPort, usualConsolePort = 7450, 7451

// Web is the flags of the console.
type Web struct {
	Console    string `help:"Address of the web console and the JSON route, or off. The default is port 7451 if the API is on 7450, and otherwise off." placeholder:"ADDR"`
	ConsoleURL Origin `name:"console-url" help:"Where browsers reach the console, if not at its address." placeholder:"URL"`
}

// An Origin is the URL of a site, written as a browser writes it. Its Host is empty if it is not set.
type Origin url.URL

// UnmarshalText reads an Origin.
func (o *Origin) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		return nil
	}
	u, err := url.Parse(strings.ToLower(strings.TrimSuffix(string(text), "/")))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || *u != (url.URL{Scheme: u.Scheme, Host: u.Host}) {
		return fmt.Errorf("%q is not a URL with no path, such as https://kedid.example.com", text)
	}
	*o = Origin{Scheme: u.Scheme, Host: strings.TrimSuffix(u.Host, map[string]string{"http": ":80", "https": ":443"}[u.Scheme])}
	return nil
}

// consoleAddress returns nil if there is to be no console. By default only an API on its usual port has
// one, so daemons side by side never contend for a port, and no page is the wrong daemon's.
func (w *Web) consoleAddress(api net.Addr, access Access) (*net.TCPAddr, error) {
	switch tcp, isTCP := api.(*net.TCPAddr); {
	case w.Console == "off" || !isTCP:
		return nil, nil
	case w.Console != "":
		given, err := net.ResolveTCPAddr("tcp", w.Console)
		if err != nil {
			return nil, err
		}
		return given, access.permit(given)
	case tcp.Port == usualPort:
		return &net.TCPAddr{IP: tcp.IP, Zone: tcp.Zone, Port: usualConsolePort}, nil
	case w.ConsoleURL.Host != "":
		return nil, fmt.Errorf("--console-url needs --console, since the API is not on port %d", usualPort)
	default:
		return nil, nil
	}
}

// examineConsole finds nothing in flags that would serve.
func examineConsole(config Config) []Finding {
	if api, err := net.ResolveTCPAddr("tcp", config.Listen); err == nil {
		if _, err := config.consoleAddress(api, config.Access); err != nil {
			return []Finding{finding("console", err, "", "Correct --console, or set it to off.")}
		}
	}
	return nil
}

// A site is the console with its address open. A nil one is no console.
type site struct {
	url      url.URL
	listener net.Listener
	server   *http.Server
	// The console calls the API as any client does, but through a pipe.
	pipe net.Listener
	conn *grpc.ClientConn
}

// openSite opens the console of a daemon whose API is at the given address.
func (d *Daemon) openSite(api net.Addr) (*site, error) {
	address, err := d.web.consoleAddress(api, d.access)
	if address == nil && err == nil {
		return nil, nil
	}
	s := &site{url: url.URL(d.web.ConsoleURL)}
	if err == nil {
		s.listener, err = net.ListenTCP("tcp", address)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot serve the console (--console moves it, or turns it off): %w", err)
	}
	if d.certs != nil {
		s.listener = tls.NewListener(s.listener, d.certs.Config())
	}
	if s.url.Host == "" {
		s.url = ownURL(*s.listener.Addr().(*net.TCPAddr), d.certs != nil)
	}
	if s.pipe, s.conn, err = newPipe(); err != nil {
		return nil, errors.Join(err, s.listener.Close())
	}
	handler, err := console.New(console.Config{API: s.conn, Auth: d.auth, URL: &s.url, Log: d.log})
	if err != nil {
		return nil, errors.Join(err, s.listener.Close(), s.conn.Close())
	}
	// What it logs is failed handshakes and the like, which are the client's affair.
	errorLog, _ := zap.NewStdLogAt(d.log, zap.InfoLevel) // It fails only for an unknown level.
	s.server = &http.Server{Handler: handler, ErrorLog: errorLog, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, MaxHeaderBytes: 64 << 10}
	return s, nil
}

// ownURL is where a browser on this machine finds an address.
func ownURL(address net.TCPAddr, secure bool) url.URL {
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	if secure {
		return url.URL{Scheme: "https", Host: address.String()}
	}
	return url.URL{Scheme: "http", Host: address.String()}
}

// serveSite returns once the API has stopped and the console has passed on its last answers.
func (d *Daemon) serveSite(s *site) {
	if s == nil {
		return
	}
	d.log.Info("serving the console", zap.Stringer("url", &s.url), zap.Stringer("console", s.listener.Addr()))
	served := make(chan error, 1)
	go func() { served <- s.server.Serve(s.listener) }()
	_ = d.server.Serve(s.pipe) // A pipe fails only when the API stops.

	ctx, cancel := context.WithTimeout(context.Background(), farewell)
	defer cancel()
	_ = s.server.Shutdown(ctx) // What is left is cut off.
	s.close()
	if err := <-served; !errors.Is(err, http.ErrServerClosed) {
		d.log.Error("the console had stopped serving", zap.Error(err))
	}
}

func (s *site) close() {
	if s != nil {
		_, _, _ = s.server.Close(), s.listener.Close(), s.conn.Close() // Each fails only if it is closed already.
	}
}
