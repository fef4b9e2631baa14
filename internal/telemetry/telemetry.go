// Package telemetry tells an operator what the daemon is doing, in Prometheus metrics and
// OpenTelemetry traces.
//
// Neither holds content, unless [Config.RecordContent] is set: no prompt, argument or result, and no
// error's message, which may quote them. Names, counts and reasons are not content.
package telemetry

// Config says what is on. The zero Config records nothing.
type Config struct {
	// Metrics and Tracer are nil if they are off.
	Metrics *Metrics
	Tracer  *Tracer
	// RecordContent puts content in traces and in the log.
	RecordContent bool
	// Identify returns the provider and the name of the model that a request's Model stands for.
	// Both are empty if there is none.
	Identify func(model string) (provider, name string)
}

// Observe returns what records a run, or nil if that would do nothing.
func (c *Config) Observe(about About) *Run {
	if c.Metrics == nil && about.Trace == (Trace{}) {
		return nil
	}
	own := parse(about.Trace.Own, about.Trace.State)
	return &Run{config: c, about: about, own: own, traced: c.Tracer != nil && own.IsSampled()}
}

// A Report records something that has happened. It is apart from the call that returns it so that a
// durable run can wait for its commit, and so record nothing that a replay would record again.
// Nil is a Report of nothing.
type Report func()

// Send records r.
func (r Report) Send() {
	if r != nil {
		r()
	}
}
