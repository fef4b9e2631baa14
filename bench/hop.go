package main

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"runtime/debug"

	"github.com/tidwall/gjson"
	"google.golang.org/grpc"

	"github.com/kedid/kedid/client"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// hopCommand is the floor behind a Run stream: the least that any daemon could cost. It has no
// program, validation, log or provider's SDK.
type hopCommand struct {
	BaseURL string `arg:""`
}

// Run serves on the listener that the process has inherited.
func (c *hopCommand) Run(ctx context.Context) error {
	listener, err := net.FileListener(os.NewFile(3, "listener"))
	if err != nil {
		return err
	}
	debug.SetGCPercent(1600) // It lets as much garbage gather as kedid does.
	server := grpc.NewServer(grpc.StaticStreamWindowSize(1<<20), grpc.StaticConnWindowSize(1<<20), grpc.NumStreamWorkers(concurrency))
	kediv1.RegisterRunServiceServer(server, hop{floor: newFloor(c.BaseURL)})
	context.AfterFunc(ctx, server.Stop)
	return server.Serve(listener)
}

type hop struct {
	kediv1.UnimplementedRunServiceServer
	floor floor
}

func (h hop) Run(stream kediv1.RunService_RunServer) error {
	request, err := stream.Recv()
	if err != nil {
		return err
	}
	order := gjson.Get(request.GetStart().Arguments, "order").Str
	receipt, err := h.floor.run(stream.Context(), order, func(arguments string) (string, error) {
		call := &kediv1.ToolCall{Id: "1", Attempt: 1, Tool: "order_total", Arguments: arguments}
		if err := stream.Send(&kediv1.Event{Kind: &kediv1.Event_ToolCall{ToolCall: call}}); err != nil {
			return "", err
		}
		answer, err := stream.Recv()
		return answer.GetToolResult().GetValue(), err
	})
	if err != nil {
		return err
	}
	return stream.Send(&kediv1.Event{Kind: &kediv1.Event_Result{Result: &kediv1.Result{Value: receipt}}})
}

// driveHop is drive, with a hopCommand in the daemon's place.
func driveHop(ctx context.Context, baseURL string) error {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		return err
	}
	defer socket.Close()
	c, err := client.Dial(listener.Addr().String())
	if err != nil {
		return err
	}
	defer c.Close()
	cmd := exec.Command(os.Args[0], "hop", baseURL)
	cmd.ExtraFiles, cmd.Stderr = []*os.File{socket}, os.Stderr
	if err := cmd.Start(); err != nil {
		return err
	}
	return errors.Join(drive(ctx, workload{}.agent(c)), cmd.Process.Signal(os.Interrupt), cmd.Wait())
}
