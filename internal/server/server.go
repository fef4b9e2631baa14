// Package server is the gRPC edge. It turns messages into the values of the packages below it,
// their events into messages, and their errors into statuses.
package server

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/identity"
	"github.com/kedid/kedid/internal/runs"
	"github.com/kedid/kedid/internal/store"
	"github.com/kedid/kedid/internal/telemetry"
)

// MaxMessageBytes bounds a message in either direction. Clients must accept as much.
const MaxMessageBytes = 16 << 20

// Config is what a Server needs. Runs, Log and MaxStartWait are required.
type Config struct {
	Runs *runs.Manager
	// Store is that of Runs. If it is nil, every run is ephemeral and nothing can be kept.
	Store *store.Store
	Log   *zap.Logger
	// Authenticate says who makes a call, from the metadata and the peer in its context. Its error is
	// shown to the caller as UNAUTHENTICATED, unless it is a status. If it is nil, all are identity.Anyone.
	Authenticate func(context.Context) (identity.Identity, error)
	// CredentialsChanged, if it is set, returns a channel that is closed when Authenticate may next
	// answer differently. The open streams are then checked again.
	CredentialsChanged func() <-chan struct{}
	// Transport protects the connections. If it is nil they are in clear.
	Transport credentials.TransportCredentials
	Telemetry telemetry.Config
	// MaxStartWait is how long a stream may stay open without its first message.
	MaxStartWait time.Duration
	// MaxConnectionAge, unless it is zero, is when clients are made to connect again.
	MaxConnectionAge time.Duration
}

// A Server is a gRPC server with the API, health and reflection registered.
type Server struct {
	*grpc.Server
	health *health.Server
	stop   context.CancelCauseFunc
}

// A service is what the services share.
type service struct {
	Config
	validator *validator
	// serving ends when the daemon begins to stop.
	serving context.Context //nolint:containedctx // It is the life of the server, and of no call.
}

// New returns a Server that is not yet serving.
func New(config Config) (*Server, error) {
	if config.Authenticate == nil {
		config.Authenticate = anyone
	}
	validator, err := newValidator()
	if err != nil {
		return nil, fmt.Errorf("preparing the API's rules: %w", err)
	}
	turnstile := &turnstile{runs: config.Runs}
	options := append(interceptors(config, validator),
		grpc.Creds(config.Transport),
		grpc.InTapHandle(turnstile.tap),
		grpc.ForceServerCodecV2(newCodec()),
		grpc.MaxRecvMsgSize(MaxMessageBytes),
		grpc.MaxSendMsgSize(MaxMessageBytes),
		// A stream may be silent for days while an approval waits. Pings find the peers that have
		// died meanwhile, and clients may send their own to keep a proxy from closing it.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute, Timeout: 20 * time.Second, MaxConnectionAge: config.MaxConnectionAge}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
		grpc.ConnectionTimeout(10*time.Second),
		// To size its windows gRPC would answer each message on a quiet connection with a ping, which
		// doubles the packets of a run. A message that is being read gets room for all of it anyway.
		grpc.StaticStreamWindowSize(256<<10),
		grpc.StaticConnWindowSize(MaxMessageBytes),
		// Workers keep the stacks that they have grown. When all are busy a call gets a new goroutine.
		grpc.NumStreamWorkers(64),
		grpc.WaitForHandlers(true),
	)
	s := &Server{Server: grpc.NewServer(options...), health: health.NewServer()}
	shared := &service{Config: config, validator: validator}
	shared.serving, s.stop = context.WithCancelCause(context.Background())
	kediv1.RegisterProgramServiceServer(s, &programService{service: shared})
	kediv1.RegisterRunServiceServer(s, &runService{service: shared, turnstile: turnstile})
	kediv1.RegisterToolServiceServer(s, &toolService{service: shared})
	kediv1.RegisterApprovalServiceServer(s, &approvalService{service: shared})
	grpc_health_v1.RegisterHealthServer(s, s.health)
	reflection.Register(s)
	s.SetHealthy(true)
	return s, nil
}

// SetHealthy sets what the health service says of the server and of each service, until it stops.
func (s *Server) SetHealthy(healthy bool) {
	status := grpc_health_v1.HealthCheckResponse_NOT_SERVING
	if healthy {
		status = grpc_health_v1.HealthCheckResponse_SERVING
	}
	s.health.SetServingStatus("", status)
	for name := range s.GetServiceInfo() {
		s.health.SetServingStatus(name, status)
	}
}

// Healthy reports whether the health service says that the server is serving.
func (s *Server) Healthy() bool {
	answer, _ := s.health.Check(context.Background(), new(grpc_health_v1.HealthCheckRequest)) // It fails only for an unknown name.
	return answer.GetStatus() == grpc_health_v1.HealthCheckResponse_SERVING
}

// Withdraw reports the server as not serving from now on, though it still is.
func (s *Server) Withdraw() { s.health.Shutdown() }

// GracefulStop reports the server as not serving, refuses new calls, ends the streams of hosts and
// reviewers, and waits for the other calls.
func (s *Server) GracefulStop() {
	s.Withdraw()
	s.stop(fault.New(runs.Stopping, "the daemon is stopping; connect to another replica, or again after the restart"))
	s.Server.GracefulStop()
}
