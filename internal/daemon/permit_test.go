package daemon

import (
	"net"
	"strings"
	"testing"
)

func TestWhatAnAddressBeyondLoopbackNeeds(t *testing.T) {
	for _, c := range []struct {
		access Access
		want   string
	}{
		{Access{}, "set --credentials"},
		{Access{Plaintext: true}, "set --credentials"},
		{Access{TLSCert: "c"}, "set --credentials"},
		{Access{Credentials: "f"}, "set --tls-cert and --tls-key, or --plaintext"},
		{Access{Credentials: "f", TLSCert: "c"}, ""},
		{Access{Credentials: "f", Plaintext: true}, ""},
	} {
		for _, ip := range []net.IP{nil, net.IPv4zero, net.IPv6unspecified, net.IPv4(192, 0, 2, 1)} {
			err := c.access.permit(&net.TCPAddr{IP: ip, Port: 7450})
			if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("%+v at %v: got %v, want %q", c.access, ip, err, c.want)
			}
		}
	}
}
