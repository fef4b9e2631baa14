package daemon

import (
	"cmp"
	"net"
	"net/netip"
	"strings"
	"testing"

	"go.uber.org/zap"
)

func TestOnlyAnAPIOnItsUsualPortHasAConsoleByDefault(t *testing.T) {
	for _, test := range []struct{ api, flag, want string }{
		{"127.0.0.1:7450", "", "127.0.0.1:7451"},
		{"[::]:7450", "", "[::]:7451"},
		{"127.0.0.1:7450", "off", ""},
		{"127.0.0.1:7460", "", ""},
		{"127.0.0.1:7460", "127.0.0.1:8000", "127.0.0.1:8000"},
	} {
		config := mustParse(t, "--console="+test.flag)
		got, err := config.consoleAddress(net.TCPAddrFromAddrPort(netip.MustParseAddrPort(test.api)), config.Access)
		if err != nil || got.String() != cmp.Or(test.want, "<nil>") {
			t.Errorf("%+v: %q, %v", test, got, err)
		}
	}
}

func TestAConsoleThatCannotBeServedStopsTheStart(t *testing.T) {
	taken, err := Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = taken.Close() }()
	for flag, want := range map[string]string{
		"--console=" + taken.Addr().String():  "in use",
		"--console=:0":                        "set --credentials",
		"--console=on":                        "--console moves it",
		"--console-url=https://kedid.example": "needs --console",
	} {
		d, err := New(mustParse(t, "--data", t.TempDir(), flag), zap.NewNop())
		if err != nil {
			t.Fatal(err)
		}
		listener, err := Listen("127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		if err := d.Serve(t.Context(), listener); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", flag, err)
		}
	}
}

func TestTheDoctorFindsAConsoleThatAnyoneCouldUse(t *testing.T) {
	if open, usual := examineConsole(mustParse(t, "--console=:7451")), examineConsole(mustParse(t)); len(open) != 1 || len(usual) != 0 {
		t.Errorf("got %v, and by default %v", open, usual)
	}
}

func TestTheConsolesURLIsAnOrigin(t *testing.T) {
	for _, text := range []string{"kedid.example", "ftp://kedid.example", "https://kedid.example/console", "https://a@kedid.example", "https://kedid.example?a", "https://:1"} {
		if _, err := Parse([]string{"--console-url", text}); err == nil || !strings.Contains(err.Error(), "--console-url") {
			t.Errorf("%s: %v", text, err)
		}
	}
}
