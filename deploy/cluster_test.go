//go:build kube

// Package deploy tests the chart against a real Kubernetes API server. `make test-kube` fetches the
// tools, and puts them on PATH.
package deploy

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A cluster is etcd and an API server on loopback. It has no controllers and no nodes.
type cluster struct {
	url, ca, token, kubeconfig string
	client                     *http.Client
}

// An object is a Kubernetes resource, or a part of one.
type object = map[string]any

func startCluster(t *testing.T) *cluster {
	dir, etcd, address := t.TempDir(), "http://"+freeAddress(t), freeAddress(t)
	start(t, exec.Command("etcd", "--data-dir", filepath.Join(dir, "etcd"),
		"--listen-client-urls", etcd, "--advertise-client-urls", etcd, "--listen-peer-urls", "http://"+freeAddress(t)))

	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	c := &cluster{url: "https://" + address, token: rand.Text()}
	signer := write(t, dir, "signer.pem", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	host, port, _ := strings.Cut(address, ":")
	server := start(t, exec.Command("kube-apiserver", "--etcd-servers="+etcd, "--cert-dir="+dir,
		"--bind-address="+host, "--secure-port="+port, "--advertise-address="+host, "--endpoint-reconciler-type=none",
		"--authorization-mode=RBAC", "--token-auth-file="+write(t, dir, "tokens.csv", c.token+",admin,admin,system:masters\n"),
		"--service-account-issuer=https://issuer.invalid", "--service-account-key-file="+signer, "--service-account-signing-key-file="+signer,
		"--service-cluster-ip-range=10.0.0.0/24"))

	caFile := filepath.Join(dir, "apiserver.crt")
	server.await(t, "the API server to be ready", func() bool {
		ca, _ := os.ReadFile(caFile) // The server writes it as it starts.
		c.ca, c.client = string(ca), trusting(string(ca))
		_, _, err := c.request(http.MethodGet, "/readyz", nil)
		return err == nil
	})
	c.kubeconfig = write(t, dir, "kubeconfig", fmt.Sprintf(`{"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
		"clusters": [{"name": "c", "cluster": {"server": %q, "certificate-authority": %q}}], "users": [{"name": "c", "user": {"token": %q}}]}`,
		c.url, caFile, c.token))
	return c
}

func trusting(ca string) *http.Client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ca))
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
}

func (c *cluster) request(method, path string, body any) (reply []byte, warnings []string, err error) {
	text, err := json.Marshal(body)
	if err != nil {
		return nil, nil, err
	}
	request, err := http.NewRequest(method, c.url+path, bytes.NewReader(text))
	if err != nil {
		return nil, nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + c.token}, "Content-Type": {"application/json"}}
	response, err := c.client.Do(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	if reply, err = io.ReadAll(response.Body); err == nil && response.StatusCode >= http.StatusBadRequest {
		err = fmt.Errorf("%s %s: %s", method, path, reply)
	}
	return reply, response.Header.Values("Warning"), err
}

// call fails the test at an error or a warning.
func call[T any](t *testing.T, c *cluster, method, path string, body any) (result T) {
	t.Helper()
	reply, warnings, err := c.request(method, path, body)
	must(t, err)
	if len(warnings) > 0 {
		t.Errorf("%s %s warns: %q", method, path, warnings)
	}
	must(t, json.Unmarshal(reply, &result))
	return result
}

// A namespace enforces the Pod Security level restricted.
type namespace struct {
	*cluster
	name string
}

func (c *cluster) namespace(t *testing.T, name string) namespace {
	call[object](t, c, http.MethodPost, "/api/v1/namespaces", object{"metadata": object{"name": name, "labels": object{
		"pod-security.kubernetes.io/enforce": "restricted",
		"pod-security.kubernetes.io/warn":    "restricted",
	}}})
	n := namespace{c, name}
	n.create(t, "configmaps", "kube-root-ca.crt", object{"data": object{"ca.crt": c.ca}}) // as a controller would
	return n
}

func (n namespace) path(resource string) string {
	return "/api/v1/namespaces/" + n.name + "/" + resource
}

func (n namespace) create(t *testing.T, kind, name string, fields object) {
	t.Helper()
	fields["metadata"] = object{"name": name}
	call[object](t, n.cluster, http.MethodPost, n.path(kind), fields)
}

func (n namespace) configMap(t *testing.T, name string) map[string]string {
	t.Helper()
	return call[struct{ Data map[string]string }](t, n.cluster, http.MethodGet, n.path("configmaps/"+name), nil).Data
}

func (n namespace) secret(t *testing.T, name string) map[string]string {
	t.Helper()
	data := map[string]string{}
	for key, value := range call[struct{ Data map[string][]byte }](t, n.cluster, http.MethodGet, n.path("secrets/"+name), nil).Data {
		data[key] = string(value)
	}
	return data
}

// token returns one of a service account's. With no audience, it is for the API server.
func (n namespace) token(t *testing.T, account string, audiences ...string) string {
	t.Helper()
	type reply struct{ Status struct{ Token string } }
	request := object{"spec": object{"audiences": audiences}}
	return call[reply](t, n.cluster, http.MethodPost, n.path("serviceaccounts/"+account+"/token"), request).Status.Token
}

// A process lasts no longer than its test, which shows its output if it fails.
type process struct {
	*exec.Cmd
	ended chan struct{}
}

func start(t *testing.T, cmd *exec.Cmd) process {
	t.Helper()
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &output, &output, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(t, cmd.Start())
	p := process{cmd, make(chan struct{})}
	go func() {
		defer close(p.ended)
		_ = cmd.Wait() // ProcessState says the same.
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		if <-p.ended; t.Failed() {
			t.Logf("%s ended with:\n%s", cmd, output.Bytes()[max(0, output.Len()-2000):])
		}
	})
	return p
}

// await waits for something that cannot happen once the process has ended.
func (p process) await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.After(5 * time.Minute); !holds(); {
		select {
		case <-time.After(100 * time.Millisecond):
		case <-p.ended:
			t.Fatalf("waiting for %s: %s", what, p.ProcessState)
		case <-deadline:
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func freeAddress(t *testing.T) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer l.Close()
	return l.Addr().String()
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
