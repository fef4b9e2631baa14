package main

import (
	"errors"
	"strings"
	"time"

	"github.com/kedid/kedid/cmd/kedi/internal/terminal"
	"github.com/kedid/kedid/internal/auth"
	"github.com/kedid/kedid/internal/identity"
)

type keysCommands struct {
	New keysNewCommand `cmd:"" help:"Make an API key. Its entry for the credentials file goes to standard output, and the key to standard error."`
}

type keysNewCommand struct {
	Name   string          `arg:"" help:"Who has the key, as records and rules will name them."`
	Tenant string          `default:"default" help:"The tenant that they belong to."`
	Role   []identity.Role `required:"" help:"author, runner, host, approver or admin. May be repeated."`
	Group  []string        `sep:"none" help:"A group that the operator's rules may ask for. May be repeated."`
	TTL    *time.Duration  `name:"ttl" placeholder:"DURATION" help:"How long the key lasts, such as 720h. By default, until its entry is removed."`
	JSON   bool            `name:"json" help:"Print the key and the entry as one JSON object."`
}

func (c *keysNewCommand) Run(screen *terminal.Screen) error {
	o := &output{screen: screen, json: c.JSON}
	who := identity.Identity{Tenant: c.Tenant, Name: c.Name, Roles: c.Role, Groups: c.Group}
	if c.TTL != nil {
		if *c.TTL < time.Second {
			return o.misused(errors.New("--ttl must be at least 1s"))
		}
		who.Expires = time.Now().Add(*c.TTL).UTC().Truncate(time.Second)
	}
	secret, key, err := auth.NewKey(who)
	if err != nil {
		return o.misused(err)
	}
	entry, err := key.TOML()
	if err != nil {
		return err
	}
	if c.JSON {
		return o.printJSON(map[string]string{"key": secret, "entry": entry})
	}
	screen.Print("\n" + strings.TrimSpace(entry)) // The file that it is appended to may lack its last newline.
	screen.Warn("The key, which is kept nowhere else: " + secret)
	return nil
}
