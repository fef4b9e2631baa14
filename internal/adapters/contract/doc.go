// Package contract holds the tests that every adapter must pass.
//
// They run against simulated servers, which are written from each provider's documented rules, share
// no code with the adapters, and refuse what the provider would.
package contract
