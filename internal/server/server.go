// Package server is the gRPC edge. It turns messages into the values of the packages below it,
// their events into messages, and their errors into statuses.
package server

import (
	"fmt"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/runs"
)

// MaxMessageBytes bounds a message in either direction. Clients must accept as much.
const MaxMessageBytes = 16 << 20

// Config is what a Server needs. Every field is required.
type Config struct {
	Runs *runs.Manager
	Log  *zap.Logger
	// MaxStartWait is how long a stream may stay open without its first message.
	MaxStartWait time.Duration
}

// A Server is a gRPC server with the API, health and reflection registered.
type Server struct {
	*grpc.Server
	health *health.Server
}

// New returns a Server that is not yet serving.
func New(config Config) (*Server, error) {
	options, err := interceptors(config.Log)
	if err != nil {
		return nil, fmt.Errorf("preparing the API's rules: %w", err)
	}
	options = append(options,
		grpc.ForceServerCodecV2(newCodec()),
		grpc.MaxRecvMsgSize(MaxMessageBytes),
		grpc.MaxSendMsgSize(MaxMessageBytes),
		// A stream may be silent for days while an approval waits. Pings find the peers that have
		// died meanwhile, and clients may send their own to keep a proxy from closing it.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute, Timeout: 20 * time.Second}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
		grpc.ConnectionTimeout(10*time.Second),
		// Workers keep the stacks that they have grown. When all are busy a call gets a new goroutine.
		grpc.NumStreamWorkers(64),
		grpc.WaitForHandlers(true),
	)
	s := &Server{Server: grpc.NewServer(options...), health: health.NewServer()}
	kediv1.RegisterProgramServiceServer(s, &programService{runs: config.Runs})
	kediv1.RegisterRunServiceServer(s, &runService{Config: config})
	for service := range s.GetServiceInfo() {
		s.health.SetServingStatus(service, grpc_health_v1.HealthCheckResponse_SERVING)
	}
	grpc_health_v1.RegisterHealthServer(s, s.health)
	reflection.Register(s)
	return s, nil
}

// GracefulStop reports the server as not serving, refuses new calls, and waits for the others.
func (s *Server) GracefulStop() {
	s.health.Shutdown()
	s.Server.GracefulStop()
}
