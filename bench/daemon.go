package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/tidwall/gjson"

	"github.com/kedid/kedid/client"
)

// A daemon is a kedid process with its default configuration, a new database and its log in a file.
type daemon struct {
	*client.Client
	cmd *exec.Cmd
	dir string
	// address is the API's, and metrics is empty unless a flag has turned those on.
	address, metrics string
}

func startDaemon(kedid, baseURL string, flags ...string) (_ *daemon, err error) {
	d := new(daemon)
	if d.dir, err = os.MkdirTemp("", "kedid-bench"); err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(d.dir, "log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	d.cmd = exec.Command(kedid, append([]string{"--listen=127.0.0.1:0", "--data=" + d.dir, "--model=openai-chat:instant"}, flags...)...)
	d.cmd.Env, d.cmd.Stderr = append(os.Environ(), "OPENAI_BASE_URL="+baseURL, "OPENAI_API_KEY=none"), log
	if err := d.cmd.Start(); err != nil {
		return nil, err
	}

	var text []byte
	for deadline := time.Now().Add(time.Minute); err == nil && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		text, err = os.ReadFile(log.Name())
		if serving := gjson.GetBytes(text, `..#(msg=="serving")`); serving.Exists() {
			d.address, d.metrics = serving.Get("address").String(), serving.Get("metrics").String()
			d.Client, err = client.Dial(d.address)
			return d, err
		}
	}
	return nil, errors.Join(fmt.Errorf("kedid does not serve: %s", text), err, d.cmd.Process.Kill())
}

func (d *daemon) stop() error {
	return errors.Join(d.Close(), d.cmd.Process.Signal(syscall.SIGTERM), d.cmd.Wait(), os.RemoveAll(d.dir))
}
