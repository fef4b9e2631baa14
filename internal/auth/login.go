package auth

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/url"

	"github.com/coreos/go-oidc/v3/oidc"
	"go.uber.org/zap"
	"golang.org/x/oauth2"
)

// A Login is one browser's way through the authorization code flow. The browser keeps it meanwhile,
// where no one else can read or set it, so that any replica can finish it.
type Login struct {
	Issuer, Redirect       string
	State, Nonce, Verifier string
}

// NewLogin begins a login at the named issuer, which will send the browser back to redirect.
func NewLogin(issuer, redirect string) Login {
	return Login{Issuer: issuer, Redirect: redirect, State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()}
}

// Logins returns the names of the issuers at which a browser can log in.
func (a *Authenticator) Logins() []string {
	var names []string
	for _, i := range a.current.Load().Issuers {
		if i.Console != nil {
			names = append(names, i.Name)
		}
	}
	return names
}

// LoginURL returns where to send the browser.
func (a *Authenticator) LoginURL(ctx context.Context, l Login) (string, error) {
	_, flow, err := a.flow(ctx, l)
	if err != nil {
		return "", err
	}
	return flow.AuthCodeURL(l.State, oidc.Nonce(l.Nonce), oauth2.S256ChallengeOption(l.Verifier)), nil
}

// Redeem finishes a login, given the query with which the browser came back. It returns an ID
// token, to be given to Authenticate like any other.
func (a *Authenticator) Redeem(ctx context.Context, l Login, query url.Values) (string, error) {
	if l.State == "" || subtle.ConstantTimeCompare([]byte(l.State), []byte(query.Get("state"))) != 1 {
		return "", errors.New("the login was not begun in this browser")
	}
	if query.Get("code") == "" {
		return "", errors.New("the issuer refused the login")
	}
	i, flow, err := a.flow(ctx, l)
	if err != nil {
		return "", err
	}
	// An issuer that answers with another's name has been handed a code that is not its own.
	if query.Has("iss") && query.Get("iss") != i.URL {
		return "", errors.New("the login was begun at another issuer")
	}
	granted, err := i.exchange(ctx, flow, query.Get("code"), l.Verifier)
	if err != nil {
		i.remote.log.Warn("cannot redeem a login's code", zap.Error(err))
		return "", fmt.Errorf("the issuer %s gave no token for the login", i.Name)
	}
	text, _ := granted.Extra("id_token").(string)
	token, err := i.verify(ctx, text)
	if err != nil {
		return "", err
	}
	if token.Nonce != l.Nonce {
		return "", errors.New("the token is for another login")
	}
	return text, nil
}

func (a *Authenticator) flow(ctx context.Context, l Login) (*issuer, *oauth2.Config, error) {
	i, err := a.current.Load().issuerNamed(l.Issuer)
	if err != nil || i.Console == nil {
		return nil, nil, errors.New("there is no such issuer to log in at")
	}
	endpoint, err := i.remote.loginEndpoint(ctx)
	if err != nil {
		return nil, nil, i.unreachable()
	}
	scopes := union([]string{oidc.ScopeOpenID}, i.Console.Scopes)
	return i, &oauth2.Config{ClientID: i.Console.ClientID, Endpoint: endpoint, RedirectURL: l.Redirect, Scopes: scopes}, nil
}

func (i *issuer) exchange(ctx context.Context, flow *oauth2.Config, code, verifier string) (*oauth2.Token, error) {
	client, err := source{caFile: i.CAFile}.client() // The client's secret takes the place of token_file.
	if err != nil {
		return nil, err
	}
	if flow.ClientSecret, err = readSecret(i.Console.ClientSecretFile); err != nil {
		return nil, err
	}
	return flow.Exchange(oidc.ClientContext(ctx, client), code, oauth2.VerifierOption(verifier))
}
