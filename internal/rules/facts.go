package rules

import (
	"cmp"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/decls"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/identity"
)

// This file declares the variables of each kind of condition, and gives them their values.

// facts are the values of a condition's variables. A function among them is called when it is first read.
type facts map[string]any

var hostEnv = sync.OnceValue(func() *cel.Env {
	return must(cel.NewEnv(
		cel.CrossTypeNumericComparisons(true),
		cel.OptionalTypes(),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
		ext.Strings(),
		ext.Sets(),
		cel.Variable("tenant", cel.StringType),
		cel.Variable("toolset", cel.StringType),
		person("caller"),
	))
})

func hostFacts(caller identity.Identity, toolset string) facts {
	f := facts{"tenant": caller.Tenant, "toolset": toolset}
	f.add("caller", caller)
	return f
}

var callEnv = sync.OnceValue(func() *cel.Env {
	return must(hostEnv().Extend(
		cel.Variable("tool", cel.StringType),
		cel.Variable("mcp_server", cel.StringType),
		cel.Variable("risk", cel.StringType),
		cel.Variable("arguments", cel.MapType(cel.StringType, cel.DynType)),
		cel.Variable("program", cel.StringType),
		cel.Variable("subject", cel.StringType),
		cel.Variable("labels", cel.MapType(cel.StringType, cel.StringType)),
		cel.Function("number", cel.Overload("number_dyn", []*cel.Type{cel.DynType}, cel.DynType, cel.UnaryBinding(toNumber))),
	))
})

func callFacts(run Run, request approval.Request) facts {
	// Or a program could slip out of a rule about mutating calls by calling its own sensitive.
	risk := cmp.Or(request.Declared, &request.Risk)
	f := hostFacts(run.Caller, request.Toolset)
	f["tool"], f["mcp_server"], f["risk"] = request.Tool, request.Server, risk.String()
	f["program"], f["subject"], f["labels"] = run.Program, run.Subject, run.Labels
	f["arguments"] = sync.OnceValue(func() ref.Val { return parseArguments(request.Arguments) })
	return f
}

var deciderEnv = sync.OnceValue(func() *cel.Env { return must(callEnv().Extend(person("decider"))) })

// person declares each field by itself. A whole would invite decider != caller, which would hold
// for one person with two tokens.
func person(name string) cel.EnvOption {
	return cel.VariableDecls(
		decls.NewVariable(name+".name", cel.StringType),
		decls.NewVariable(name+".groups", cel.ListType(cel.StringType)),
		decls.NewVariable(name+".roles", cel.ListType(cel.StringType)),
	)
}

// nameOf returns the name by which rules know who. One that no credentials give is only their own word.
func nameOf(who identity.Identity) string {
	if who.Anonymous {
		return identity.Anyone().Name
	}
	return who.Name
}

func (f facts) add(name string, who identity.Identity) {
	var roles []string
	for _, role := range identity.Roles {
		if who.Has(role) {
			roles = append(roles, string(role))
		}
	}
	f[name+".name"], f[name+".groups"], f[name+".roles"] = nameOf(who), who.Groups, roles
}

func must(env *cel.Env, err error) *cel.Env {
	if err != nil {
		panic(err) // The declarations are constant.
	}
	return env
}
