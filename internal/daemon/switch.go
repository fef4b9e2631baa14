package daemon

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/alecthomas/kong"
)

// switches reads boolean flags by the same words as the clients, with which the daemon shares
// KEDI_PLAINTEXT. Kong's own mapper refuses on, off and a variable that is empty.
type switches struct{}

func (switches) IsBool() bool { return true }

func (switches) Decode(ctx *kong.DecodeContext, target reflect.Value) error {
	word := "on"
	if ctx.Scan.Peek().Type == kong.FlagValueToken {
		word = fmt.Sprint(ctx.Scan.Pop().Value)
	}
	on, err := parseSwitch(word)
	target.SetBool(on)
	return err
}

func parseSwitch(word string) (bool, error) {
	switch strings.ToLower(word) {
	case "1", "true", "yes", "on":
		return true, nil
	case "", "0", "false", "no", "off":
		return false, nil
	default:
		return false, fmt.Errorf("%q is not true or false", word)
	}
}
