package store

// A Topic is something to be told about, on any replica. Being told is only a hint to look again:
// subscribe first, then read. Hints follow the commit, may be spurious, and go to every subscriber
// after a time in which some may have been lost.
type Topic string

// EventsTopic is told when a run has new events, its holder gives it another state, or it is deleted.
func EventsTopic(run string) Topic { return Topic("e" + run) }

// InboxTopic is told when a Running run gets an answer or a Cancel, or its lease may be lost.
func InboxTopic(run string) Topic { return Topic("i" + run) }

// CallerTopic is told when a run has a tool call or hook for its caller to claim.
func CallerTopic(run string) Topic { return Topic("c" + run) }

// ToolsetTopic is told when a toolset has a call to claim.
func ToolsetTopic(toolset string) Topic { return Topic("t" + toolset) }

// HostTopic is told when a wait that a host has claimed ends without its answer.
func HostTopic(host string) Topic { return Topic("h" + host) }

// DeltasTopic is for Publish. The store itself tells it nothing.
func DeltasTopic(run string) Topic { return Topic("d" + run) }

const (
	// ApprovalsTopic is told when any approval is made or changes.
	ApprovalsTopic Topic = "A"
	// ToolsetsTopic is told when any toolset's definitions or hosts change.
	ToolsetsTopic Topic = "T"
)

// MaxMessage is the most bytes in a message that reaches other replicas.
const MaxMessage = 4096

// Subscribe calls f with nil for each hint, and with each published message, until stop is called.
// f may be called concurrently and just after stop. It must not block, or call the Store.
func (s *Store) Subscribe(topic Topic, f func(message []byte)) (stop func()) { return func() {} }

// Watch is Subscribe with a channel, in which the hints for all the topics collapse into one.
func (s *Store) Watch(topics ...Topic) (hints <-chan struct{}, stop func()) { return nil, func() {} }

// Publish sends a message, which must not change afterwards, to a topic's subscribers. It returns
// at once. Messages keep their order, but may be lost on the way to other replicas.
func (s *Store) Publish(topic Topic, message []byte) {}
