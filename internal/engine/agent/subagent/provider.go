package subagent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/syntax"
)

// The modes of `> workflow:` that differ from a blocking one.
const (
	delegateMode = "delegate"
	dynamicMode  = "dynamic"
)

// A parent is one call whose model may delegate.
type parent struct {
	*Coordinator
	call *agent.Call
	// controls names the tools that go with delegate_task.
	controls []string
	// children are those that the model could name in its latest request.
	children []*agent.Child

	// started lists the jobs of this call, and unheard those whose end the model has not been told of.
	started, unheard []*Job
	// failures holds the failed jobs that no later success of the same child has made good.
	failures []*Job
}

// Open implements agent.Provider.
func (c *Coordinator) Open(call *agent.Call) (*agent.Toolset, error) {
	options := call.State.Options("workflow")
	if options == nil && len(call.Roster.Children) == 0 {
		return nil, nil
	}
	mode, controls, err := readWorkflow(options)
	if err != nil {
		return nil, err
	}
	if _, err := quotaOf(&call.State); err != nil {
		return nil, err
	}
	p := &parent{Coordinator: c, call: call, controls: controls}
	if mode == dynamicMode {
		return p.workflow()
	}
	return &agent.Toolset{Offer: p.offering(p.tools), Settle: p.settle, Close: p.close}, nil
}

func readWorkflow(options agent.Options) (mode string, controls []string, err error) {
	if data, ok := options["mode"]; ok {
		if json.Unmarshal(data, &mode) != nil || !slices.Contains(syntax.WorkflowModes, mode) {
			return "", nil, mistake("a workflow is delegate, blocking or dynamic, not %.80s", data)
		}
	}
	data, chosen := options["tools"]
	switch mode = cmp.Or(mode, delegateMode); {
	case mode != delegateMode && chosen:
		return "", nil, mistake("only a delegate workflow has a choice of tools, and this one is %s", mode)
	case mode != delegateMode:
		return mode, nil, nil
	case chosen && json.Unmarshal(data, &controls) != nil:
		return "", nil, mistake("a workflow's tools are a list of names, not %.80s", data)
	case !chosen:
		return mode, syntax.WorkflowTools, nil
	}
	for _, name := range controls {
		if !slices.Contains(syntax.WorkflowTools, name) {
			return "", nil, unsupported("the workflow tool %.80q is not supported; the choice is among %s", name, strings.Join(syntax.WorkflowTools, ", "))
		}
		if (name == statusTool || name == cancelTool) && !slices.Contains(controls, waitTool) {
			return "", nil, mistake("a workflow with %s needs %s too", name, waitTool)
		}
	}
	return mode, controls, nil
}

// offering returns a Toolset.Offer that adds what tools makes for the children now available.
func (p *parent) offering(tools func() []*agent.Offer) func([]*agent.Offer) []*agent.Offer {
	var own []*agent.Offer
	return func(offers []*agent.Offer) []*agent.Offer {
		available := slices.DeleteFunc(slices.Clone(p.call.Roster.Children), func(c *agent.Child) bool { return !p.call.Available(&c.Grant) })
		if !slices.Equal(available, p.children) {
			p.children = available
			own = tools()
		}
		return append(offers, own...)
	}
}

func (p *parent) child(name string) *agent.Child {
	if i := slices.IndexFunc(p.children, func(c *agent.Child) bool { return c.Name == name }); i >= 0 {
		return p.children[i]
	}
	return nil
}

// catalog lists the children for a tool's description, under the names that the tool knows them by.
func (p *parent) catalog(rename func(string) string) string {
	var text strings.Builder
	text.WriteString("\n\nThe subagents:")
	for _, child := range p.children {
		fmt.Fprintf(&text, "\n- %s", rename(child.Name))
		if description := strings.TrimSpace(child.Description); description != "" {
			fmt.Fprintf(&text, ": %s", description)
		}
	}
	return text.String()
}

// hear notes that the model is being told how a job ended. Telling it again changes nothing.
func (p *parent) hear(job *Job) {
	i := slices.Index(p.unheard, job)
	if i < 0 {
		return
	}
	p.unheard = slices.Delete(p.unheard, i, i+1)
	if job.status == completed {
		p.failures = slices.DeleteFunc(p.failures, func(other *Job) bool { return other.child == job.child })
	} else {
		p.failures = append(p.failures, job)
	}
}

// settle refuses an answer that passes over delegated work, since it may claim what was never done.
func (p *parent) settle() error {
	if len(p.unheard) > 0 {
		return invalidReply("the model answered without waiting for the subagent %s, which it had started in the background", p.unheard[0].child)
	}
	if len(p.failures) == 0 || p.limits.Recover {
		return nil
	}
	failure := p.failures[0].failure()
	failure.Message = "the model answered without making good a failed delegation: " + failure.Message
	return failure
}

func (p *parent) close() { Stop(p.started...) }
