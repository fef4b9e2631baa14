package daemon

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/kedid/kedid/internal/rules"
	"github.com/kedid/kedid/internal/store"
	"github.com/kedid/kedid/internal/webhook"
)

// Policy is the flags that say which calls need whose approval, and who hears of them.
type Policy struct {
	Rules             string `help:"TOML file of CEL rules that allow, ask about or deny tool calls, whatever programs say." placeholder:"FILE"`
	WebhookURL        string `name:"webhook-url" help:"Address that gets a signed notice of each pending approval." placeholder:"URL"`
	WebhookSecretFile string `help:"The secrets that sign notices, one a line, in base64." placeholder:"FILE"`
	WebhookContent    bool   `help:"Put a call's arguments, and the model's reason for it, in its notice."`
}

// loadRules returns nil if there are to be none.
func (p *Policy) loadRules() (*rules.Set, error) {
	if p.Rules == "" {
		return nil, nil
	}
	set, err := rules.Load(p.Rules)
	if err != nil {
		return nil, fmt.Errorf("--rules: %w", err)
	}
	return set, nil
}

// nameless says what is amiss with rules that ask who decides, in a daemon that cannot know.
func (c *Config) nameless(set *rules.Set) error {
	if c.Credentials == "" && set != nil && set.NamesDeciders() {
		return errors.New(`rules name deciders, and without --credentials everyone is "anonymous" and in no group`)
	}
	return nil
}

// notifier returns nil if there is to be no webhook.
func (c *Config) notifier() (func(context.Context, store.Approval) error, error) {
	switch {
	case (c.WebhookURL == "") != (c.WebhookSecretFile == ""):
		return nil, errors.New("--webhook-url and --webhook-secret-file must be used together, since every notice is signed")
	case c.WebhookURL == "":
		return nil, nil
	}
	sender, err := webhook.New(webhook.Config{
		URL: c.WebhookURL, SecretFile: c.WebhookSecretFile, ConsoleURL: (*url.URL)(&c.ConsoleURL).String(), Content: c.WebhookContent,
	})
	if err != nil {
		return nil, fmt.Errorf("the webhook: %w", err)
	}
	return sender.Notify, nil
}

func examinePolicy(config Config) (findings []Finding) {
	if set, err := config.loadRules(); err != nil {
		findings = append(findings, finding("rules", err, "", "Correct each rule that the message names."))
	} else if set != nil {
		findings = append(findings, finding("rules", config.nameless(set), fmt.Sprintf("%d compiled", set.Len()), "Set --credentials."))
	}
	if notify, err := config.notifier(); err != nil || notify != nil {
		findings = append(findings, finding("webhook", err, "has a URL and a secret", "Correct the flag or the file that the message names."))
	}
	return findings
}
