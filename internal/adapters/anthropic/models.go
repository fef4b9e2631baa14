package anthropic

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/kedid/kedid/internal/adapters/endpoint"
	"github.com/kedid/kedid/internal/adapters/exchange"
	"github.com/kedid/kedid/internal/adapters/strict"
)

// A generation is a Claude model's version times ten. It goes by the name alone, so that a model
// behind a gateway is treated as it is at Anthropic.
type generation int

// Each of these is the first generation of which its comment is true.
const (
	notClaude  generation = 0
	thinks     generation = 37 // It thinks within a budget, and can write 32,000 tokens.
	structured generation = 45 // It enforces strict schemas.
	adaptive   generation = 46 // It takes an effort in place of a budget.
	unsampled  generation = 47 // It refuses temperature and top_p, and knows the effort xhigh.
	binding    generation = 51 // It binds thinking to all that precedes it, and cannot be forced to call a tool.
)

var (
	versioned     = regexp.MustCompile(`claude-(?:[a-z]+-)?(\d{1,2})(?:[-.](\d))?\b`)
	callID        = regexp.MustCompile(`^[\w-]{1,64}$`)
	parameterName = regexp.MustCompile(`^[\w.-]{1,64}$`)
)

func generationOf(name string) generation {
	match := versioned.FindStringSubmatch(name)
	switch {
	case match != nil:
		major, _ := strconv.Atoi(match[1])
		minor, _ := strconv.Atoi(match[2]) // 0 if there is none.
		return generation(10*major + minor)
	case strings.Contains(name, "claude-"):
		return unsampled
	default:
		return notClaude
	}
}

func alwaysThinks(name string) bool {
	return generationOf(name) >= binding || strings.Contains(name, "claude-fable") || strings.Contains(name, "claude-mythos")
}

func traits(_ endpoint.Server, name string) exchange.Traits {
	g := generationOf(name)
	if g == notClaude {
		return exchange.Traits{Dialect: strict.Compatible, CallID: callID}
	}
	return exchange.Traits{
		Dialect: strict.Anthropic, Budget: &exchange.Budget{Tools: 20, Optional: 24, Unions: 16},
		Loose: g < structured, Format: g >= structured, FormatWithTools: true,
		CallID: callID, ParameterName: parameterName,
	}
}
